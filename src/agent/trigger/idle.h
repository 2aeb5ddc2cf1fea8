/* A job that does not train may wait any time for its next request, and that is no hang. Only a
 * call of its model that does not return is one. */
#pragma once

#include "agent/process/trainer.h"

/* Before the watch for hangs, which must see the same poll. */
bool idle_watch_attach(trainer *watched);

/* Whether that is the name that Python gives to the calls of a model, in _steps.py. */
bool step_name_is_inference(const trainer *watched, uint32_t name);
