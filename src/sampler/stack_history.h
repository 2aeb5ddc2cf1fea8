/* The recent samples, in bounded memory: two logs, of which the older goes when the newer is full.
 * One thread adds to it, and any may copy from it. */
#pragma once

#include "sampler/stack_log.h"

#include <pthread.h>

enum { STACK_HISTORY_LOG_BYTES = 3 << 20 };

typedef struct stack_history {
    pthread_mutex_t lock;
    stack_log older;
    stack_log newer;
    uint64_t generation;    /* Rises whenever `newer` starts again, which voids its nodes. */
    uint64_t dropped_count; /* The samples before those of `older`. */
} stack_history;

#define STACK_HISTORY_INIT ((stack_history){.lock = PTHREAD_MUTEX_INITIALIZER})

/* For the adding thread, between samples. */
void stack_history_make_room(stack_history *self);

/* Appends the samples that are new to `*cursor`, which starts at 0. */
void stack_history_copy(stack_history *self, uint64_t *cursor, uint64_t from_ticks, stack_log *out);

void stack_history_release(stack_history *self);
