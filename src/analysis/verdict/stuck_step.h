/* The step that a capture's edge cut, and what was still open in it. */
#pragma once

#include "analysis/verdict/search.h"

typedef struct stuck_step {
    const host_view *view;
    const step *which;
} stuck_step;

/* Zeroed if no step was cut. */
stuck_step longest_cut_step(const tool_input *input);

/* Adds a sentence to the summary, and the host's open scopes to the evidence. */
void describe_stuck_step(finding *found, stuck_step stuck);

/* Adds "train > all_reduce; loader" to the evidence, after `lead` if there are any. */
void describe_open_scopes(finding *found, const char *lead, const host_summary *summary);

/* Whether the last step has been open for far longer than any other took. That is all that shows of
 * a hang in a capture which the hang trigger did not take, and it proves none. */
bool suspect_hang(const verdict_search *all, finding *found);
