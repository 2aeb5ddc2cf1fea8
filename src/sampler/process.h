/* Samples the threads of one Python process.
 *
 * Time goes in rounds. A thread is sampled in every round, until it has stayed idle at one stack
 * for a while; then ever less often, until it moves or is seen to have had the GIL. */
#pragma once

#include "ring/ticks.h"
#include "sampler/code.h"
#include "sampler/known_stacks.h"
#include "sampler/stack_history.h"

/* What one round gives to every process. */
typedef struct sampling_round {
    walker *walker;
    stack_history *history;
    tick_source clock;
    uint64_t number;
    int64_t now_ns;
    int64_t interval_ns; /* The mean, from one round to the next. */
    int training_thread; /* It is never taken for idle. */
} sampling_round;

typedef struct sampled_thread sampled_thread;

/* Set the first three fields, and zero the rest. */
typedef struct sampled_process {
    remote_process memory;
    python_runtime runtime;
    uint32_t least_rounds; /* Between two samples of a thread. */
    code_cache code;
    ARRAY_OF(sampled_thread *) threads;
    uint64_t gil_holder;
    int64_t next_listing_ns;
    uint64_t sample_count;
    known_stacks known;
} sampled_process;

void sampled_process_sample(sampled_process *self, const sampling_round *round);

/* The kernel's id of a thread. */
int sampled_process_thread_id(const sampled_process *self, size_t index);

void sampled_process_release(sampled_process *self);
