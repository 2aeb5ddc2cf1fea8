/* tensorflow.ProfilerService, and the calls between our own agents. Their context is an agent_api.
 */
#pragma once

#include "net/grpc_server.h"

extern const grpc_method PROFILER_METHODS[];
