/* A capture of a Python process that was started without us. For its length the caller is that
 * process's agent, with the sources that need no rings. */
#pragma once

#include "base/buffer.h"

#include <stdatomic.h>

typedef struct attach_plan {
    int pid;
    int64_t duration_ms;
    const char *logdir; /* NULL for the usual one. */
    const atomic_bool *should_stop;
} attach_plan;

/* Whether the process runs a Python whose stacks we may and can read. */
stepscope_status attach_check(int pid, stepscope_error *error);

/* Appends the reply that a chief would give. */
stepscope_status attach_capture(const attach_plan *plan, buffer *reply, stepscope_error *error);
