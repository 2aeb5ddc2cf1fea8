/* The agent's two TCP ports, and who may use them. Where a port is taken, any free one serves
 * instead, with a notice, so that the job can still be captured from its own machine. */
#pragma once

#include "agent/agent.h"

stepscope_status ports_open_profiler(agent *owner, stepscope_error *error);
void ports_open_http(agent *owner);
