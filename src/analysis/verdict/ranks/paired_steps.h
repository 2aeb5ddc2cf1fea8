/* The hosts' steps side by side. A late host's steps are no longer than its peers', because they
 * wait for it in a collective. So in each step the last to arrive is the one that waits least. */
#pragma once

#include "analysis/verdict/search.h"

/* Only hosts that take part in collectives, and only the steps that all of them have. */
typedef struct paired_steps {
    ARRAY_OF(const host_periods *) hosts;
    ARRAY_OF(uint32_t) periods; /* For each step, each host's index. */
    size_t count;
} paired_steps;

paired_steps paired_steps_find(verdict_search *search);
void paired_steps_release(paired_steps *steps);

static inline const period *paired_period(const paired_steps *steps, size_t index, size_t host)
{
    uint32_t own = steps->periods.items[index * steps->hosts.count + host];
    return &steps->hosts.items[host]->periods.items[own];
}

/* The time that is not the host's own work. Its checkpoints and compiles hold the others up too,
 * but are causes of their own. */
static inline double slack_ps(const period *one)
{
    return one->part_ps[PART_COMMUNICATION] + one->part_ps[PART_CHECKPOINT] +
           one->part_ps[PART_COMPILE];
}

/* By how much one host is later than another. */
typedef struct lag {
    const host_periods *late; /* NULL if there is none. */
    const host_periods *peer;
    moments excess;      /* In each step. */
    double early_ps;     /* The mean step's lead, where it was the other way round. */
    size_t behind_count; /* Steps in which it was later by a third of the mean. */
    int64_t worst_number;
    double worst_ps;
} lag;

/* The host that waits least, against the one at `place` in the order of waiting. */
lag lag_find(verdict_search *search, const paired_steps *steps, size_t place);

/* How many batches a step passes from stage to stage, or 0 if the job is no pipeline. */
double pipeline_microbatches(const verdict_search *search);
