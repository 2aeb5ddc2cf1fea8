/* Why the steps take as long as they do, or why they ended.
 *
 * Every cause of causes.h looks for its loss in the ledger, and the losses are ranked by their
 * cost. The result is the table "causes", from which the text, the JSON and the dashboard are all
 * made. Its first row is the verdict: "none" or "unknown" if no loss is large enough. */
#pragma once

#include "analysis/common/tool_input.h"

/* The table's columns. */
enum {
    VERDICT_CAUSE,
    VERDICT_HOST,
    VERDICT_MS_PER_STEP,
    VERDICT_PERCENT,
    VERDICT_MAX_SPEEDUP,
    VERDICT_SUMMARY,
    VERDICT_EVIDENCE,
    VERDICT_REMEDY,
    VERDICT_FUNCTION,
    VERDICT_FILE,
    VERDICT_LINE,
    VERDICT_STEP_MS,
    VERDICT_MENDED_MS,
    VERDICT_PREDICTION,
    VERDICT_UNEXPLAINED_PERCENT,
};

stepscope_status verdict_run(const tool_input *input, table_set *out, stepscope_error *error);

/* False for "none" and "unknown". */
bool verdict_names_a_cause(const table *causes, size_t row);

/* A mean step's wait for input, as a file without events states it. */
typedef struct stated_wait {
    const char *host_name; /* May be NULL. */
    double step_ps;
    double input_ps;
    framework maker;
    const char *evidence;
} stated_wait;

/* Adds the table if the wait is long enough to be the cause, and says whether it was. */
bool verdict_of_stated_wait(const stated_wait *wait, table_set *out);
