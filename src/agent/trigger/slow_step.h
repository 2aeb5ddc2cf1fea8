/* Notices a step that stands out, and a lasting slowdown.
 *
 * A long step is not yet a stall. A checkpoint that the job marks is no fault, and neither is a
 * pause that comes at even intervals. And where steps only queue work for a device, the one that
 * waits for the queue is long while the job runs at an even pace. So a long step is held back until
 * the steps after it have shown which it was. */
#pragma once

#include "agent/trigger/trigger_capture.h"

/* False if memory runs out. */
bool slow_steps_attach(trainer *watched, trigger_captures *captures);
