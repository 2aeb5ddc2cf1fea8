/* A capture of this node's trainers, which ends in a ProfileResponse. */
#pragma once

#include "agent/process/trainer_list.h"
#include "capture/profiler_messages.h"

typedef struct node_capture node_capture;

/* Those that are under way. */
typedef struct node_captures {
    trainer_list *trainers;
    LIST_HEAD(, node_capture) items;
} node_captures;

typedef struct node_capture_plan {
    const profile_call *call;
    trainer *only;                      /* NULL for every trainer that the request wants. */
    void (*has_started)(void *context); /* May be NULL. */
    /* Always called, and never at once. It takes the reply, which is finished. */
    void (*done)(spool *reply, void *context);
    void *context;
} node_capture_plan;

/* BUSY if every trainer is being recorded already. The past can be saved at any time.
 * `*out`, if wanted, is valid until `done`. */
stepscope_status node_capture_start(node_captures *all, const node_capture_plan *plan,
                                    node_capture **out, stepscope_error *error);

/* These end the recording early, and keep its data. */
void node_capture_stop(node_capture *self);
void node_captures_stop(node_captures *all, const char *session_id);
