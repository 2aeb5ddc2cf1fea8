/* A capture that a trainer asks for in its own code: `with stepscope.profile(logdir)`. */
#pragma once

#include "agent/trainer.h"

void own_capture_begin(trainer *source, const control_message *message);
void own_capture_finish(trainer *source);
