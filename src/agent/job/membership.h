/* Which nodes make up the job. The chief dials these and no others. */
#pragma once

#include "agent/process/trainer_list.h"
#include "net/grpc_server.h"

typedef ARRAY_OF(cluster_node) node_list;

typedef struct membership {
    trainer_list *trainers;
    node_list registered;
    int64_t next_registration_ns; /* 0 has it register at the next poll. */
} membership;

void membership_release(membership *self);

/* This node, those that the launcher lists, and those that registered. Free `out->items`. */
stepscope_status membership_list(const membership *self, node_list *out, stepscope_error *error);

/* Where the launcher lists no peers, a node tells the chief its port, again and again, so that
 * either may restart. */
void membership_poll(membership *self, int64_t now_ns);

/* The chief's side. The address is the caller's own, whatever the request says. */
void membership_serve_register(membership *self, grpc_call *call);
