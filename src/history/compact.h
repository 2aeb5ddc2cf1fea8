/* Keeps a history small, however long the run.
 *
 * When a list of rows outgrows its limit, the newest quarter stays as it is, and older neighbours
 * are joined into rows of about equal length. Joining keeps sums, counts and extremes. The limits
 * are shared among the workers, so that a large job is as quick to open as a small one. */
#pragma once

#include "history/run.h"

void run_compact(run_history *run);

/* Makes one window of the last `count` rows, with one row for each stack. If they are too many, the
 * rarest are charged to their callers. */
void run_close_window(run_worker *worker, size_t count, const stack_log *frames);
