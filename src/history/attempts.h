/* Divides a run into its attempts, and its time into what it went on.
 *
 * Workers whose steps overlap in time are one attempt. Ranks wait for one another, so the time of
 * the lowest rank stands for the job's. */
#pragma once

#include "history/run.h"

typedef enum time_use {
    USE_STARTUP,
    USE_TRAIN,
    USE_EVAL,
    USE_CHECKPOINT,
    USE_COMPILE,
    USE_STALLED,
    USE_RESTART,
    USE_OTHER,
    USE_COUNT,
} time_use;

extern const char *const TIME_USE_NAMES[USE_COUNT];

typedef struct attempt {
    run_stretch stepping; /* From its first step to its last. */
    size_t first;         /* Its part of `stepped`, which begins with the lowest rank. */
    size_t count;
    const run_worker *lead;
    run_slice total;          /* Of the lead. */
    const run_worker *failed; /* The first at fault, or NULL. */
    int64_t repeated_steps;   /* Those of its steps that the next attempt did again. */
    int64_t lost_ns;          /* To the restart after it. */
} attempt;

/* It points into the history. */
typedef struct run_account {
    run_stretch time;
    ARRAY_OF(const run_worker *) stepped;
    ARRAY_OF(attempt) attempts;
    const run_worker *failed; /* What ended the run, if that was a failure. */
    int64_t steps;            /* Each once. */
    int64_t repeated_steps;
    int64_t used_ns[USE_COUNT]; /* Sums to its time. */
} run_account;

/* False without memory. Release `out` in either case. */
bool run_account_make(const run_history *run, run_account *out);
void run_account_release(run_account *account);

/* How many of the worker's first slices are single steps that took far longer than later ones. */
size_t run_warm_up_slices(const run_worker *worker);

/* The step that it was in then, or RUN_NO_STEP. Within a slice, an estimate. */
int64_t run_step_at(const run_worker *worker, int64_t time_ns);
