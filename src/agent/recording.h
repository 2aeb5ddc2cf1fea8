/* A capture of this node's trainers, which ends in a ProfileResponse. */
#pragma once

#include "agent/trainer.h"
#include "capture/profiler_messages.h"

typedef struct recording recording;

typedef struct recording_plan {
    const profile_call *call;
    trainer *only;                      /* NULL for every trainer that the request wants. */
    void (*has_started)(void *context); /* May be NULL. */
    /* Always called, and never at once. It takes the reply. */
    void (*done)(buffer *reply, void *context);
    void *context;
} recording_plan;

/* BUSY if every trainer is being recorded already. The past can be saved at any time.
 * `*out`, if wanted, is valid until `done`. */
stepscope_status recording_start(agent *owner, const recording_plan *plan, recording **out,
                                 stepscope_error *error);

/* These end recordings early, and keep their data. NULL matches every session. */
void recording_stop(recording *self);
void recordings_stop(agent *owner, const char *session_id);
