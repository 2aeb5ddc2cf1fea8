/* A run as a profile, so that the verdict, `report` and `diff` judge it as they judge a capture.
 *
 * Each rank's slices are laid out as a trace, with a scope for each part and the sampled stacks
 * spread over the parts that they fell in. That trace is summed up like any other, and dropped:
 * its totals are true, but its single events are not. */
#pragma once

#include "analysis/summary/summarize.h"
#include "history/review.h"
#include "model/profile.h"

/* Of the steps in `range`. Release `out` in either case. */
stepscope_status run_as_profile(const run_review *review, step_range range, profile *out,
                                stepscope_error *error);
