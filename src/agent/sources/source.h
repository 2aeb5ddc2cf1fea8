/* A source is one way of looking at a trainer. sources.c has the table of them.
 *
 * Some watch all the time: they are attached to each trainer, polled, and detached. And each takes
 * part in every capture, which for one trainer is a window:
 *
 *     STARTING --> RECORDING --> STOPPING --> CLOSED
 *
 * The window leaves STARTING and STOPPING when every source is ready to. It leaves RECORDING when
 * its time is up, or a source ends it. A window on the past begins at STOPPING. A source that does
 * not answer must give up in time, so that the others' data is delivered all the same. */
#pragma once

#include "agent/process/trainer.h"
#include "agent/sources/ring_xspace.h"
#include "capture/profiler_messages.h"

typedef enum window_phase {
    WINDOW_STARTING,
    WINDOW_RECORDING,
    WINDOW_STOPPING,
    WINDOW_CLOSED
} window_phase;

typedef struct window {
    trainer *trainer;
    const capture_request *request;
    size_t local_count; /* Of the trainers that this capture takes on this node. */
    window_phase phase;
    bool should_stop; /* The caller wants it ended early. */
    bool has_end;     /* A source has set `end_ticks`. */
    tick_clock clock;
    int64_t start_unix_ns;
    uint64_t start_ticks;
    uint64_t end_ticks;
    double fullness; /* The most that a source had waiting, as a share of its room. */
    worker_report report;

    /* What goes into the worker's XSpace, which the rings' source writes. */
    ring_snapshot snapshot;
    window_stacks stacks;
    xspace_plan xspace;

    spool *reply; /* Only while it is being written. */
    reply_form form;
    bool has_data;
    bool has_framework_files;
} window;

/* Any function may be NULL. `watching` is what `attach` made, and `own` is `window_bytes` of
 * zeroed memory for one window. */
typedef struct source {
    bool needs_rings;

    void *(*attach)(trainer *watched); /* NULL if memory runs out. */
    void (*poll)(void *watching, trainer *watched);
    void (*stop)(void *watching); /* The trainer has stopped running. */
    void (*detach)(void *watching);

    size_t window_bytes;
    void (*begin)(window *capture, void *own, void *watching);
    /* Called every few milliseconds. Returns whether it is ready for the next phase. */
    bool (*advance)(window *capture, void *own);
    void (*close)(window *capture, void *own, void *watching);
    void (*write)(window *capture, void *own); /* Off the loop. */
    void (*release)(window *capture, void *own);
} source;

/* Adds to the report's message. */
void window_note(window *self, const char *format, ...) PRINTF_LIKE(2);

uint64_t window_ticks_at(const window *self, int64_t unix_ns);
int64_t window_ns_since(const window *self, uint64_t ticks);
void window_end_at(window *self, uint64_t ticks);

static inline bool window_is_past(const window *self)
{
    return self->request->last_ms > 0;
}

/* How long Python gets to answer. It may act only between steps, so slow ones earn it more. */
int64_t window_answer_timeout_ns(const window *self);

/* The caller appends the file to `reply`, and passes the result to profile_reply_end_file(). */
reply_file window_begin_file(window *self, worker_file kind);
