/* Splits each step, and the time after it, by what the host was doing. A running total is kept
 * for each part, and read off at every edge, so steps may overlap in any way. */
#pragma once

#include "analysis/ledger/host_stalls.h"
#include "model/summary.h"

/* Widens the tracks that have the steps to all that record the same threads. */
bool steps_find_training_threads(const host_trace *trace, bool *runs_steps);

/* Fills the parts of the steps, and `measured_parts`, and leaves the names alone. `after_ops` says
 * that the framework's tracer had ended before the first of them. `idle` gets the long stretches
 * with neither an op nor a known wait. */
bool steps_split(const host_trace *trace, const bool *is_training, bool after_ops,
                 host_summary *out, stretch_list *idle);
