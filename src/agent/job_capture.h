/* The chief's captures of the whole job. One records at a time; the past can always be saved. */
#pragma once

#include "agent/delivery.h"

enum { CALLER_CAPACITY = 64 };

typedef struct job_capture_plan {
    const capture_request *request;
    const char *addresses; /* A comma list, which chooses the nodes that it names, if any. */
    const char *caller;    /* May be empty. */
    const char *held_in;   /* A folder to use in place of the logdir, with no upload; or NULL. */
    delivery_done *done;   /* On success always called, and never at once. */
    void *context;
} job_capture_plan;

stepscope_status job_capture_start(agent *owner, const job_capture_plan *plan,
                                   stepscope_error *error);

/* Ends that caller's capture early, or for an empty one, any. False if there is none. */
bool job_capture_stop(agent *owner, const char *caller);

bool job_capture_is_recording(const agent *owner);
