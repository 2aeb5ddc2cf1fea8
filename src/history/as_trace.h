/* Lays one rank's history out as a trace. See as_profile.h. */
#pragma once

#include "analysis/summary/summarize.h"
#include "history/run.h"

typedef struct rank_plan {
    const run_history *run;
    const run_worker *const *workers; /* One for each attempt, in order. */
    size_t worker_count;
    step_range range;
    size_t most_steps; /* Beyond this, one step stands for the mean of several. */
    size_t most_samples;
} rank_plan;

typedef struct laid_trace {
    host_trace trace;
    ARRAY_OF(int64_t) numbers; /* Of its steps, in order, since its events have no arguments. */
    bool is_averaged;
} laid_trace;

/* False without memory. `out` starts zeroed, and is released in either case. */
bool rank_as_trace(const rank_plan *plan, laid_trace *out);
void laid_trace_release(laid_trace *laid);
