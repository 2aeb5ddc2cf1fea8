/* Pauses that double from STEPSCOPE_RETRY_DELAY (1 s) up to a minute, for STEPSCOPE_RETRY_FOR
 * (120 s) from the first failure. A zeroed value is a fresh start. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

typedef struct backoff {
    int64_t delay_ns;
    int64_t deadline_ns;
} backoff;

int64_t backoff_first_delay_ns(void);

/* For a caller that will come back by itself: until this is turned off, the calling thread's
 * requests are tried for two seconds at most, and silently. */
void backoff_set_hurried(bool is_hurried);
bool backoff_is_hurried(void);

/* Sleeps and returns true if `status` is STEPSCOPE_UNAVAILABLE and there is time to try again. */
bool backoff_retries(backoff *state, stepscope_status status);
