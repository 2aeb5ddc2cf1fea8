/* Which steps the pace and the ledger rest on. The others get a step_doubt. */
#pragma once

#include "analysis/ledger/host_stalls.h"
#include "model/summary.h"

/* Reads the facts of the earlier steps. A file without them may have such steps itself, from
 * before its first op: those are then taken. */
void steps_find_earlier(const host_trace *trace, host_summary *summary);

/* Doubts the steps whose kernels the tracer lost, and warns of them. Sets `*has_launches`. */
bool steps_find_lost_work(const device_timeline *timeline, host_summary *summary,
                          bool *has_launches);

/* Whether our own tracer's kernels span too few steps to judge by. */
bool steps_lack_kernels(const host_threads *threads);

/* Doubts the steps for which our own tracer does not have every kernel. */
void steps_doubt_untraced(const device_timeline *timeline, host_summary *summary);

/* Doubts the steps that warm up, and a last one whose length is not known. */
bool steps_doubt_the_ends(host_summary *summary);

/* Each counted step of `steps` with all that lies before the next, in order. */
bool steps_list_periods(const host_summary *summary, const step *steps, stretch_list *out);
