/* A run as its readers see it: the history, what its time went on, and its events. */
#pragma once

#include "history/attempts.h"
#include "history/folder.h"

typedef enum run_state {
    RUN_RUNNING,
    RUN_FINISHED,
    RUN_FAILED,
    RUN_SILENT, /* Nothing says that it ended, and its agents no longer write. */
} run_state;

const char *run_state_name(run_state state);

/* It must not move. */
typedef struct run_review {
    char *name; /* Of its folder. */
    char *path;
    run_history run;
    run_account account;
    run_state state;
    run_events events; /* In order of time: those that were saved, and those that it shows. */
    buffer problems;   /* Files that were left out. */
} run_review;

/* Release `out` in either case. */
stepscope_status run_review_read(const run_folder *folder, run_review *out, stepscope_error *error);

/* Of the run that was last written to, in or below `path`. `choices` gets how many there are. */
stepscope_status run_review_open(const char *path, run_review *out, size_t *choices,
                                 stepscope_error *error);

/* For one that has only `run` set. */
stepscope_status run_review_finish(run_review *review, stepscope_error *error);
void run_review_release(run_review *review);

/* Whether nothing has been heard of a worker for too long, although it has not ended. */
bool run_worker_is_silent(const run_review *review, const run_worker *worker);
