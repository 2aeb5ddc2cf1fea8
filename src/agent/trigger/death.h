/* Has a trainer's failure saved. */
#pragma once

#include "agent/trigger/trigger_capture.h"

/* False if memory runs out. */
bool death_watch_attach(trainer *watched, trigger_captures *captures);
