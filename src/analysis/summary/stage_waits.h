/* Which tf.data stage the consumer waits on.
 *
 * A stage's own time says little: eight readers may work all the time behind a buffer that is
 * never empty. So each moment in which the consumer waits is handed down the pipeline. A stage
 * passes on the share of its running calls that are matched by running calls of its inputs, on any
 * thread, and keeps the rest. The shares add up to the wait. */
#pragma once

#include "analysis/summary/time_window.h"

/* Fills `stage_waits`. False without memory. */
bool stage_waits_add_up(const host_trace *trace, time_window window, host_summary *out);
