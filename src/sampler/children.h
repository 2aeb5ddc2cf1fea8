/* A trainer's Python children, such as its data loader's workers. They come and go with each epoch,
 * so they are looked for several times a second. */
#pragma once

#include "sampler/process.h"

typedef struct sampled_child sampled_child;

/* A zeroed one is empty. */
typedef struct sampled_children {
    ARRAY_OF(sampled_child) items;
    int64_t next_search_ns;
    uint64_t search_count;
} sampled_children;

/* Whether a process is sampled as a trainer in its own right. */
typedef bool trainer_test(int pid);

void sampled_children_sample(sampled_children *self, const sampled_process *parent,
                             trainer_test *is_trainer, const sampling_round *round);
void sampled_children_release(sampled_children *self);
