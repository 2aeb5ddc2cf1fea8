/* A Python tracer records every thread, also stepscope's own and those that only wait. Their long
 * waits would top every list. */
#pragma once

#include "model/host.h"

/* Gives such tracks the role TRACK_IDLE_THREAD, and makes stepscope's own frames bookkeeping. For a
 * trace that is finished. */
void idle_threads_find(host_trace *trace);
