/* Routes of the plugins that users register in Python. The trainer answers them, through files. */
#pragma once

#include "agent/agent.h"

/* False, with nothing sent, if no trainer has that route. */
bool hosted_route_serve(agent *owner, struct evhttp_request *request);
