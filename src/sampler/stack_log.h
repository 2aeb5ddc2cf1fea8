/* Samples in order of time. A stack is a node in the tree of all that were seen. */
#pragma once

#include "model/stacks.h"
#include "sampler/walk.h"

typedef struct stack_node {
    uint32_t parent; /* NO_INDEX for an outermost frame. */
    name_id name;
} stack_node;

typedef struct stack_sample {
    uint64_t ticks;
    uint32_t node;
    int pid;
    int thread;
    uint16_t interval_ms; /* Until the thread's next sample was due. */
    uint8_t state;        /* thread_state */
} stack_sample;

/* A zeroed one is empty. */
typedef struct stack_log {
    name_table names;
    ARRAY_OF(stack_node) nodes;
    id_map node_by_parent_and_name;
    ARRAY_OF(stack_sample) samples;
    bool failed; /* Memory ran out. What it holds is sound. */
} stack_log;

/* NO_INDEX on failure. */
uint32_t stack_log_node(stack_log *self, uint32_t parent, span name);
void stack_log_add(stack_log *self, stack_sample sample);

/* The nodes of a stack, outermost first. Returns how many. */
size_t stack_log_list_nodes(const stack_log *self, uint32_t node, uint32_t out[WALK_MAX_DEPTH]);

/* Adds the samples of `other` from index `first`, but none from before `from_ticks`. */
void stack_log_append(stack_log *self, const stack_log *other, size_t first, uint64_t from_ticks);

size_t stack_log_bytes(const stack_log *self);
void stack_log_release(stack_log *self);
