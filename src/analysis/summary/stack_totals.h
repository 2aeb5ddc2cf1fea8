/* Adds a host's samples up by stack, state, step and scope.
 *
 * A sample belongs to the step and the scope in which it was taken, and weighs the time until the
 * next. Where no scope says what the time went on, a function may: `get_batch` is input. That time
 * then moves to its part in the split of the steps. */
#pragma once

#include "analysis/summary/stack_tree.h"
#include "analysis/summary/time_window.h"

/* The steps must be split already. False without memory. */
bool stacks_add_up(const stack_tree *tree, const host_trace *trace, time_window window,
                   host_summary *out);
