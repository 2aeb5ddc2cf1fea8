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
