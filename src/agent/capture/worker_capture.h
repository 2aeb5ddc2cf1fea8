/* One trainer's share of a node's capture: a window, which each source takes part in. */
#pragma once

#include "agent/sources/source.h"

typedef struct worker_capture {
    window window;
    void **own; /* Each source's memory; NULL for one that takes no part. */
    bool holds_trainer;
} worker_capture;

/* `self` must stay where it is. A trainer that is being recorded already gives a busy report. */
void worker_capture_begin(worker_capture *self, trainer *watched, const capture_request *request,
                          int64_t start_unix_ns, size_t local_count);

/* Moves on as far as it can. */
void worker_capture_advance(worker_capture *self, bool should_stop);

/* Adds a closed one's files and report to a reply, and returns whether it had anything in it.
 * Blocks on the disk. */
bool worker_capture_write(worker_capture *self, reply_form form, spool *reply);

void worker_capture_release(worker_capture *self);
