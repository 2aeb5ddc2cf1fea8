/* What changed between two profiles. Summaries are enough. */
#pragma once

#include "analysis/common/tool_input.h"

/* Of the time from one step to the next. What cannot be known is NaN. */
typedef struct step_change {
    double before_us;
    double after_us;
    double percent;
    double margin_percent; /* Half the width of the 95% confidence interval. */
    char summary[384];
} step_change;

/* Adds the tables "steps", "parts" and "ops". Release `out` in either case. */
stepscope_status diff_run(const profile *before, const profile *after, const tool_options *options,
                          step_change *change, table_set *out, stepscope_error *error);

/* Whether it is slower by more than both the threshold and the noise. */
static inline bool step_change_is_regression(const step_change *change, double threshold_percent)
{
    return change->percent > threshold_percent && change->percent > change->margin_percent;
}
