/* The chief's routes that start, stop and hand over a capture. See docs/http.md. */
#pragma once

#include "agent/agent.h"

void route_capture(agent *owner, struct evhttp_request *request);
void route_stop_capture(agent *owner, struct evhttp_request *request);
void route_download(agent *owner, struct evhttp_request *request);
