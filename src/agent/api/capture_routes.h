/* The chief's routes that start, stop and hand over a capture. See docs/http.md. */
#pragma once

#include "agent/api/api.h"

void route_capture(agent_api *api, struct evhttp_request *request);
void route_stop_capture(agent_api *api, struct evhttp_request *request);
void route_download(agent_api *api, struct evhttp_request *request);
