/* Whether the way that a process ended is a failure, and how to say it.
 *
 * The system gives only a status or a signal. A Python trainer may have said more just before: its
 * last words. They are no failure in themselves, since a script may catch what it raises. */
#pragma once

#include "agent/process/process_exit.h"
#include "capture/failure.h"
#include "ring/control.h"

typedef enum words_kind { WORDS_NONE, WORDS_EXIT, WORDS_EXCEPTION, WORDS_INTERRUPT } words_kind;

typedef struct last_words {
    words_kind kind;
    worker_failure failure;
} last_words;

/* Of a `failure` message; or `earlier`, where the message tells only of what followed from that. */
last_words last_words_read(const last_words *earlier, const control_message *message);

/* Ctrl-C is FAILURE_LEFT. `unix_ns` is when it stopped running. */
worker_failure ending_judge(process_end end, const last_words *words, int64_t unix_ns);
