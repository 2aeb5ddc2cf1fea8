/* TensorBoard's trace_viewer reply: a window of the events, as a Chrome trace. */
#pragma once

#include "server/call.h"

/* `wanted` is a comma list of hosts, or NULL for all. */
stepscope_status tensorboard_write_trace(api_call *call, const profile *capture, const char *wanted,
                                         stepscope_error *error);
