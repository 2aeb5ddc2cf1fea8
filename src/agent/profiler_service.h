/* tensorflow.ProfilerService, and the calls between our own agents. Their context is the agent. */
#pragma once

#include "net/grpc_server.h"

extern const grpc_method PROFILER_METHODS[];
