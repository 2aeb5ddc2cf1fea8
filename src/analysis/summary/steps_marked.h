/* Steps that the program marked. */
#pragma once

#include "model/summary.h"

/* Fills `series` and `steps`, and sets `runs_steps` for each track that a step is on. */
bool steps_find(const host_trace *trace, host_summary *out, bool *runs_steps);
