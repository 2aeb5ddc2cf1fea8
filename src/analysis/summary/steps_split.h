/* Splits each step, and the time after it, by what the host was doing. A running total is kept
 * for each part, and read off at every edge, so steps may overlap in any way. */
#pragma once

#include "model/summary.h"

/* Fills the parts of the steps, and `measured_parts`, and leaves the names alone. `after_ops` says
 * that the framework's tracer had ended before the first of them. */
bool steps_split(const host_trace *trace, const bool *runs_steps, bool after_ops,
                 host_summary *out);
