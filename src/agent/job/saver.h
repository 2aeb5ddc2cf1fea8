/* What follows a capture on the node that keeps it: saving, retention and the upload. All of it
 * happens off the loop, and a failed upload never spoils a saved capture. */
#pragma once

#include "agent/core/core.h"
#include "capture/profiler_messages.h"

/* Hears of each capture that is saved in the job's logdir. */
typedef struct save_listener {
    void (*hear)(void *context, const capture_result *result);
    void *context;
} save_listener;

typedef struct saver {
    agent_core *core;
    uint64_t retained_bytes;  /* The disk that triggered captures may take. */
    uint64_t triggered_bytes; /* What they have taken so far. */
    int64_t next_upload_ns;   /* 0 when nothing waits to be sent. */
    bool is_probing;
    bool is_logdir_refused; /* And the job has been told. */
    save_listener listener;
} saver;

/* Called once, when the upload has ended or has taken too long to wait for. Maybe at once. */
typedef void save_done(const capture_result *result, upload_state upload,
                       const char *upload_message, void *context);

typedef struct save_plan {
    const char *logdir; /* NULL for the job's. */
    save_done *done;    /* NULL has the outcome printed. */
    void *context;
} save_plan;

/* For a capture that is in the logdir, or has failed. Takes the result. */
void saver_follow_up(saver *owner, capture_result *result, const save_plan *plan);

/* For this node's own reply, when there is no chief to take it. Takes the reply. */
void saver_save_reply(saver *owner, spool *reply, const profile_call *call, const save_plan *plan);

/* For the chief, once: warns if the logdir is unwritable, and sends what an earlier process left.
 */
void saver_start(saver *owner);
void saver_poll(saver *owner, int64_t now_ns);

/* Where a death goes that the logdir cannot take, for the caller to free; or NULL. */
char *saver_spare_logdir(void);

/* Tells the job's stderr where a capture went that no caller is waiting for. */
void saver_announce(const capture_result *result);
