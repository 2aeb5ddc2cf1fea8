/* What markers in a device's queue say, in a capture without launches.
 *
 * Where nearly every step has one, they stand for the device's work. Short steps get one only now
 * and then, and those say no more than how much work a typical step leaves in the queue. */
#pragma once

#include "analysis/ledger/host_stalls.h"
#include "model/summary.h"

bool queue_marks_most_steps(const host_threads *threads);

/* Doubts the steps whose end, or whose predecessor's, has no marker. */
void queue_doubt_unmarked_steps(const host_trace *trace, host_summary *summary);

/* When the device had done the step that the host ended at `end_ps`; that time if it has no marker.
 */
int64_t queue_step_done_ps(const host_trace *trace, int64_t end_ps);

/* The median time from a step's end until the device had done it; -1 if there are too few markers.
 * False without memory. */
bool queue_typical_depth(const host_trace *trace, double *depth_ps);
