/* The samples of a host's Python stacks, read from its tracks into one tree of frames. */
#pragma once

#include "model/summary.h"

typedef struct read_sample {
    int64_t start_ps;
    int64_t duration_ps;
    uint32_t frame; /* In the summary's `frames`. */
    thread_state state;
} read_sample;

typedef struct read_thread {
    const track *line;
    thread_role role;
    ARRAY_OF(read_sample) samples; /* A column. */
} read_thread;

/* A zeroed one is empty. */
typedef struct stack_tree {
    ARRAY_OF(read_thread) threads;
    const read_thread *training; /* NULL if there are no samples of it. */
} stack_tree;

/* Fills `out->frames`. `runs_steps` says which tracks have the steps. */
bool stack_tree_read(stack_tree *tree, const host_trace *trace, const bool *runs_steps,
                     host_summary *out);
void stack_tree_release(stack_tree *tree);

/* The track of stepscope's scopes on the same thread, or NULL. */
const track *stack_tree_scopes_of(const host_trace *trace, const read_thread *thread);
