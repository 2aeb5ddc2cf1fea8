/* Steps in a profile that marks none: the event that best stands for one is chosen, and the
 * steps are cut where it repeats. */
#pragma once

#include "model/summary.h"

/* Like steps_find(). */
bool steps_infer(const host_trace *trace, host_summary *out, bool *runs_steps);
