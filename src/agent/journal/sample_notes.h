/* Adds up a trainer's samples of Python's stacks, each under the part of the step that it fell in.
 *
 * A scope is known only once it has ended, so a sample waits for the end of its step. */
#pragma once

#include "agent/process/trainer.h"
#include "history/run.h"

typedef struct noted_scope {
    uint64_t start;
    uint64_t end;
    unsigned part;
} noted_scope;

/* A zeroed one is ready. Times are in ticks. */
typedef struct sample_notes {
    stack_log waiting;
    uint64_t cursor;
    ARRAY_OF(noted_scope) scopes; /* Of the thread that steps, in order of their ends. */
    uint32_t thread;
    uint64_t first_step_end;
    uint64_t last_step_end;
    int64_t window_start_ns;
    bool is_unsampled;
} sample_notes;

/* `part` is a step_part, or RUN_PART_EVAL. */
void sample_notes_add_scope(sample_notes *self, const ring_record *scope, unsigned part);
void sample_notes_add_step(sample_notes *self, const ring_record *step, bool is_evaluation);

/* Adds one window to `worker`, which is in `news`. */
void sample_notes_collect(sample_notes *self, const trainer *watched, run_history *news,
                          run_worker *worker);
void sample_notes_release(sample_notes *self);

bool sample_notes_has_accelerator(const trainer *watched);
