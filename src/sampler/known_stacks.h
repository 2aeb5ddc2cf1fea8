/* Stacks that were read and named a short while ago, each with its node in the history.
 *
 * A training loop is found at the same few dozen stacks again and again. Such a sample costs one
 * look-up, instead of several for each frame. A stack takes the place of any other in its slot. */
#pragma once

#include "model/id_map.h"

enum { KNOWN_STACKS_SLOTS = 512 };

typedef struct known_stack {
    uint64_t key;
    int64_t trusted_until_ns;
    uint32_t node;
} known_stack;

/* A zeroed one is empty. */
typedef struct known_stacks {
    known_stack slots[KNOWN_STACKS_SLOTS];
} known_stacks;

static inline void known_stacks_put(known_stacks *self, known_stack stack)
{
    self->slots[stack.key % KNOWN_STACKS_SLOTS] = stack;
}

static inline bool known_stacks_find(const known_stacks *self, uint64_t key, int64_t now_ns,
                                     uint32_t *node)
{
    const known_stack *slot = &self->slots[key % KNOWN_STACKS_SLOTS];
    bool is_known = slot->key == key && now_ns < slot->trusted_until_ns;
    *node = is_known ? slot->node : NO_INDEX;
    return is_known;
}
