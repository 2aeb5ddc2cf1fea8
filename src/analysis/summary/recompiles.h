/* The commonest reason that `compile` scopes give for compiling again, as facts of the summary's
 * `environment`. Reasons that differ only in their numbers are one, and the latest stands for it.
 */
#pragma once

#include "analysis/summary/time_window.h"

#define FACT_RECOMPILE_REASON "recompile_reason"
#define FACT_RECOMPILE_FUNCTION "recompile_function"
#define FACT_RECOMPILE_FILE "recompile_file"
#define FACT_RECOMPILE_LINE "recompile_line"
#define FACT_RECOMPILE_CALLED_AT "recompile_called_at"
#define FACT_RECOMPILE_COUNT "recompile_count" /* As in "7 of 9". */

/* After the summary's `totals`. False without memory. */
bool recompiles_note(const host_trace *trace, time_window window, host_summary *out);
