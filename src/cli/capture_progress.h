/* Shows on stderr that a capture is under way: a bar on a terminal, and one line elsewhere. */
#pragma once

#include "capture/request.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct capture_progress {
    const capture_request *request;
    const atomic_bool *is_stopping;
    atomic_bool is_over;
    bool has_thread;
    pthread_t thread;
} capture_progress;

/* `request` and `is_stopping` must be set. */
void capture_progress_begin(capture_progress *self);
void capture_progress_end(capture_progress *self);
