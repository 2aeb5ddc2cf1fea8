/* The agent's two TCP ports, and who may use them. Where a port is taken, any free one serves
 * instead, with a notice, so that the job can still be captured from its own machine. */
#pragma once

#include "agent/api/api.h"

stepscope_status ports_open_profiler(agent_api *api, const grpc_method *methods,
                                     stepscope_error *error);
void ports_open_http(agent_api *api, const http_route *routes);
/* For a node that turns out not to be the chief. */
void ports_stop_http(agent_api *api);
void ports_close(agent_api *api);
