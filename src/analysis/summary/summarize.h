/* From a host's events to its summary. docs/metrics.md defines the numbers. */
#pragma once

#include "model/summary.h"

/* Step numbers of the main series, both included. A zeroed range is everything. */
typedef struct step_range {
    bool is_set;
    int64_t first;
    int64_t last;
} step_range;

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

/* From the first step in the range to the start of the step after it. Empty if none is in it. */
time_window window_of_steps(const host_summary *summary, step_range range);

/* Release `out` in either case. */
stepscope_status host_summarize(const host_trace *trace, step_range range, host_summary *out,
                                stepscope_error *error);

/* The passes that it is made of. Each is false if memory ran out. */

/* Fills `series` and `steps`, and sets `runs_steps` for each track that a step is on. */
bool steps_find(const host_trace *trace, host_summary *out, bool *runs_steps);
bool steps_infer(const host_trace *trace, host_summary *out, bool *runs_steps);

/* Fills the parts of the steps, and `measured_parts`. Leaves the names alone. */
bool steps_split(const host_trace *trace, const bool *runs_steps, host_summary *out);

/* Fills `totals`, `ops` and `open_scopes`. */
bool totals_add_up(const host_trace *trace, time_window window, host_summary *out);
bool devices_add_up(const host_trace *trace, time_window window, host_summary *out);

/* Indexes a host's name in a summary. */
static inline name_id summary_adopt(host_summary *summary, const host_trace *trace, name_id name)
{
    return names_add(&summary->names, names_get(&trace->names, name));
}
