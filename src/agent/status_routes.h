/* The chief's view of every worker, as JSON and for Prometheus. See docs/http.md. */
#pragma once

#include "agent/agent.h"

void route_status(agent *owner, struct evhttp_request *request);
void route_metrics(agent *owner, struct evhttp_request *request);
