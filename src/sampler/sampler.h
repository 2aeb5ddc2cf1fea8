/* Samples the Python stacks of one trainer and its children, from outside: with no GIL, no signal
 * and no pause, so it also works on a process that hangs or that never loaded us.
 *
 * It has a thread of its own, because a read waits while the trainer changes its memory map, as in
 * a fork. The rounds come at random intervals, so that they cannot fall in step with a loop. */
#pragma once

#include "ring/ticks.h"
#include "sampler/stack_log.h"

enum { SAMPLER_DEFAULT_HZ = 100, SAMPLER_MAX_HZ = 1000 };

typedef struct sampler sampler;

/* STEPSCOPE_SAMPLE_HZ, where 0 means off. A value that makes no sense gives the default, and a
 * phrase in `problem`, which may be NULL. */
int sampler_rate(buffer *problem);

/* NULL if memory or threads run out. */
sampler *sampler_start(int pid, tick_source clock, int rate_hz);

/* The thread that takes the steps. Until it is named, that is the first. */
void sampler_follow_thread(sampler *self, int thread);

/* Ends the sampling, and keeps the samples. */
void sampler_stop(sampler *self);

/* Never waits for its thread. */
void sampler_free(sampler *self);

/* See stack_history_copy(). */
void sampler_copy(sampler *self, uint64_t *cursor, uint64_t from_ticks, stack_log *out);

typedef struct sampler_facts {
    stepscope_error failure; /* Why there are no stacks, if that is known. */
    bool has_accelerator;    /* The trainer has a GPU or a TPU open. */
} sampler_facts;

sampler_facts sampler_get_facts(sampler *self);
