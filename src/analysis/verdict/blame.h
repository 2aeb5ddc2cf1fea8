/* Which function of the user's own a set of samples comes down to.
 *
 * A sample counts for the innermost such function and for those that called it, short of the
 * training loop. The deepest function that has most of what the largest has is to blame. */
#pragma once

#include "analysis/verdict/search.h"

/* How much of these samples' time is in question. */
typedef double sample_weight(const host_summary *summary, const stack_total *samples,
                             void *context);

typedef struct blame {
    uint32_t frame; /* At its costliest line. NO_INDEX if no function is to blame. */
    double time_ps;
    double line_ps; /* At that line. */
    double sample_count;
    double state_ps[THREAD_STATE_COUNT];
    double all_ps; /* Of all the samples in question, also those in no function of the user's. */
} blame;

blame blame_find(verdict_search *search, const host_summary *summary, sample_weight *weigh,
                 void *context);

/* Sets the finding's place. */
void blame_place(finding *found, const host_summary *summary, uint32_t frame);

/* "log_metrics, train.py:88" */
typedef struct place_text {
    char text[256];
} place_text;

place_text blame_describe(const host_summary *summary, uint32_t frame);
