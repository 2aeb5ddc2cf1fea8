/* What follows a capture on the node that keeps it: saving, the triggers' disk budget and the
 * upload. All of it happens off the loop, and a failed upload never spoils a saved capture. */
#pragma once

#include "agent/agent.h"
#include "capture/profiler_messages.h"

/* Called once, when the upload has ended or has taken too long to wait for. Maybe at once. */
typedef void delivery_done(const capture_result *result, upload_state upload,
                           const char *upload_message, void *context);

typedef struct delivery_plan {
    const char *logdir;  /* NULL for the job's. */
    delivery_done *done; /* NULL has the outcome printed. */
    void *context;
} delivery_plan;

/* For a capture that is in the logdir, or has failed. Takes the result. */
void delivery_follow_up(agent *owner, capture_result *result, const delivery_plan *plan);

/* For this node's own reply, when there is no chief to take it. Takes the reply. */
void delivery_save_reply(agent *owner, buffer *reply, const profile_call *call,
                         const delivery_plan *plan);

/* Sends what an earlier process, or a failed attempt, left behind. */
void delivery_resume_uploads(agent *owner);
void delivery_retry_uploads(agent *owner, int64_t now_ns);

/* Tells the job's stderr where a capture went that no caller is waiting for. */
void delivery_announce(const capture_result *result);
