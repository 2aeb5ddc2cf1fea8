/* The step that a capture's edge cut, and what was still open in it. */
#pragma once

#include "analysis/verdict/search.h"

typedef struct stuck_step {
    const host_view *view;
    const step *which;
} stuck_step;

/* The step of the main series that began last, or NULL. */
const step *latest_step(const host_summary *summary);

static inline bool step_is_unfinished(const step *one)
{
    return one != NULL && (one->cut & STEP_UNFINISHED) != 0;
}

bool has_open_scope(const host_summary *summary, step_part part);

/* Zeroed if no step was cut. */
stuck_step longest_cut_step(const tool_input *input);

/* Adds a sentence to the summary, and the host's open scopes to the evidence. */
void describe_stuck_step(finding *found, stuck_step stuck);

/* Adds "train > all_reduce; loader" to the evidence, after `lead` if there are any. */
void describe_open_scopes(finding *found, const char *lead, const host_summary *summary);

/* How long the job had stood still when the capture ended, if that proves a hang; otherwise 0. It
 * is for captures that the hang trigger did not take. */
double standstill_ps(const verdict_search *all);

/* Whether the last step has been open for far longer than any other took, which proves none. */
bool suspect_hang(const verdict_search *all, finding *found);
