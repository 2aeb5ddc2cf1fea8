/* Which nodes make up the job. The chief dials these and no others. */
#pragma once

#include "agent/agent.h"

typedef ARRAY_OF(cluster_node) node_list;

/* This node, those that the launcher lists, and those that registered. Free `out->items`. */
stepscope_status membership_list(const agent *owner, node_list *out, stepscope_error *error);

/* Where the launcher lists no peers, a node tells the chief its port, again and again, so that
 * either may restart. */
void membership_tick(agent *owner, int64_t now_ns);

/* The chief's side. The address is the caller's own, whatever the request says. */
void membership_serve_register(grpc_call *call, void *context);
