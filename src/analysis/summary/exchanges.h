/* Finds a host's part in each collective, so that hosts can be compared from their summaries.
 *
 * One collective may be recorded three times: by our hooks, by the framework on the host, and as a
 * kernel. The record nearest to the wire has the best times, and ours the best numbers. */
#pragma once

#include "analysis/summary/time_window.h"

/* Keeps MOST_EXCHANGES at most, from the latest steps. `out` has its steps. */
bool exchanges_add_up(const host_trace *trace, time_window window, host_summary *out);
