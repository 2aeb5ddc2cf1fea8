/* Routes of the plugins that users register in Python. The trainer answers them, through files. */
#pragma once

#include "agent/api/api.h"

/* Replies 404 if no trainer has that route. */
void route_to_python(agent_api *api, struct evhttp_request *request);
