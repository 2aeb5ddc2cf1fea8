/* The captures that the dashboard was asked for lately. A page that is reloaded, or whose request a
 * proxy has given up on, finds their progress and results here. Any thread may use it. */
#pragma once

#include "capture/request.h"
#include "wire/json_writer.h"

#include <pthread.h>

enum { CAPTURE_LOG_ENTRIES = 16 };

typedef struct capture_entry {
    int64_t number; /* From 1. */
    int64_t start_ns;
    int64_t length_ms; /* 0 for the past, and -1 if steps decide. */
    int64_t end_order; /* 0 while it is under way. */
    buffer reply;
} capture_entry;

typedef struct capture_log {
    pthread_mutex_t lock;
    int64_t count;
    int64_t ended_count;
    capture_entry entries[CAPTURE_LOG_ENTRIES];
} capture_log;

#define CAPTURE_LOG_INIT                                                                           \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

/* Returns its number. `request` may be NULL for one that could not be read. */
int64_t capture_log_begin(capture_log *self, const capture_request *request);
void capture_log_end(capture_log *self, int64_t number, span reply);

/* The members "under_way", a list, and "last", the reply that came last or null. */
void capture_log_write(capture_log *self, json_writer *json);
void capture_log_release(capture_log *self);
