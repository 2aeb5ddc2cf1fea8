/* From a host's events to its summary. docs/metrics.md defines the numbers.
 *
 * The steps are found first: marked ones, or else inferred. Then two passes run side by side. One
 * splits each step by what the host was doing, and the other adds up events, ops and devices.
 * Each pass is a module of this folder, and gives false if memory ran out. */
#pragma once

#include "analysis/summary/time_window.h"

/* Step numbers of the main series, both included. A zeroed range is everything. */
typedef struct step_range {
    bool is_set;
    int64_t first;
    int64_t last;
} step_range;

/* From the first step in the range to the start of the step after it. Empty if none is in it. */
time_window window_of_steps(const host_summary *summary, step_range range);

/* Release `out` in either case. */
stepscope_status host_summarize(const host_trace *trace, step_range range, host_summary *out,
                                stepscope_error *error);
