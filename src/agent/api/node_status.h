/* How this node's trainers are doing. */
#pragma once

#include "agent/api/api.h"

/* A JSON array with an object for each trainer; see docs/http.md. */
void node_status_write(agent_api *api, buffer *out);

/* A MonitorResponse: a line for each series of steps, and the figures of the commonest. */
void node_status_write_monitor(agent_api *api, buffer *out);
