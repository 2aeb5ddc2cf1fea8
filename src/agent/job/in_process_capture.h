/* A capture that a trainer asks for in its own code: `with stepscope.profile(logdir)`. */
#pragma once

#include "agent/capture/node_capture.h"
#include "agent/job/saver.h"

/* Has the trainer's `capture` and `finish` messages answered. False if memory runs out. */
bool in_process_captures_attach(trainer *watched, node_captures *captures, saver *saving);
