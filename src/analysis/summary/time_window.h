/* A stretch of a host's time, to which a summary is narrowed. */
#pragma once

#include "model/summary.h"

/* An event is in a window if it starts there; device work, if its launch does. */
typedef struct time_window {
    int64_t begin_ps;
    int64_t end_ps;
} time_window;

#define ALL_TIME ((time_window){INT64_MIN, INT64_MAX})

static inline bool window_has(time_window window, const host_trace *trace, const track *line,
                              size_t index)
{
    int64_t time_ps = event_cause_ps(trace, line, index);
    return time_ps >= window.begin_ps && time_ps < window.end_ps;
}
