/* The chief's captures of the whole job. One records at a time; the past can always be saved. */
#pragma once

#include "agent/job/membership.h"
#include "agent/job/saver.h"

enum { CALLER_CAPACITY = 64 };

/* Those that are under way. */
typedef struct job_captures {
    membership *members;
    saver *saver;
    LIST_HEAD(, job_capture) items;
} job_captures;

typedef struct job_capture_plan {
    const capture_request *request;
    const char *addresses; /* A comma list, which chooses the nodes that it names, if any. */
    const char *caller;    /* May be empty. */
    const char *logdir;    /* NULL for the job's. */
    bool is_held;          /* The caller will fetch it, so nothing follows its writing. */
    save_done *done;       /* On success always called, and never at once. */
    void *context;
} job_capture_plan;

stepscope_status job_capture_start(job_captures *all, const job_capture_plan *plan,
                                   stepscope_error *error);

/* Ends that caller's capture early, or for an empty one, any. False if there is none. */
bool job_capture_stop(job_captures *all, const char *caller);

bool job_capture_is_recording(const job_captures *all);
