/* Adds a host's samples up by stack, state, step and scope.
 *
 * A sample belongs to the step and the scope in which it was taken, and weighs the time until the
 * next. Where no scope says what the time went on, a function may: `get_batch` is input. That time
 * then moves to its part in the split of the steps. */
#pragma once

#include "analysis/ledger/stretch.h"
#include "analysis/summary/stack_tree.h"
#include "analysis/summary/time_window.h"

/* The steps must be split already. False without memory. */
bool stacks_add_up(const stack_tree *tree, const host_trace *trace, time_window window,
                   const stretch_list *owned, host_summary *out);

/* The training thread's time in functions that are input or a checkpoint. */
bool stacks_find_waits(const stack_tree *tree, const host_summary *summary, stretch_list *out);
