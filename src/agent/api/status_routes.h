/* The chief's view of every worker, as JSON and for Prometheus. See docs/http.md. */
#pragma once

#include "agent/api/api.h"

void route_status(agent_api *api, struct evhttp_request *request);
void route_metrics(agent_api *api, struct evhttp_request *request);
