/* A loop may step several optimizers of one class, whose events then have one name. */
#pragma once

#include "model/summary.h"

/* `out` has a step for each such event of `line`. Joins those of one pass of the loop. */
bool optimizer_steps_join(const host_trace *trace, const track *line, host_summary *out);
