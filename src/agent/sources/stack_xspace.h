/* Writes samples of Python's stacks as lines of a host plane, in the form of model/stacks.h. */
#pragma once

#include "agent/sources/timescale.h"
#include "capture/spool.h"
#include "sampler/sampler.h"

typedef struct window_stacks {
    int pid; /* The trainer's; 0 if it is not sampled. */
    stack_log log;
    sampler_facts facts;
    char framework[64]; /* Or empty. */
} window_stacks;

/* Puts each thread's samples together, in order of time. */
void window_stacks_order(window_stacks *self);

/* "main thread", "thread 41", "child 52" or "child 52 thread 53". */
void window_stacks_name_thread(const window_stacks *self, const stack_sample *sample, buffer *out);

/* Appends to an open plane, with metadata ids above `last_id`. The samples must be ordered. */
void stack_xspace_write(const window_stacks *stacks, const timescale *scale, uint64_t last_id,
                        spool *out);
