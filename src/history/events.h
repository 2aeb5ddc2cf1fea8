/* Words for the things that happened in a run. */
#pragma once

#include "history/run.h"

/* Dated with the step that the worker was in. Releases `summary`. False without memory. */
bool events_add(run_events *out, const char *kind, const run_worker *worker, int64_t time_ns,
                buffer *summary);

/* "850 ms", "12.4 s", "3 min 20 s", "5 h 3 min", "12 d 4 h" */
void events_say_duration(buffer *out, int64_t time_ns);
