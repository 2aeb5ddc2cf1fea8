/* The parent of a job's processes: passes signals on, collects their exit status, and stays until
 * their agents have finished, since in a container our end is theirs. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <signal.h>

typedef struct supervisor {
    sigset_t handled;
    sigset_t original_mask;
    ARRAY_OF(pid_t) children; /* 0 once one has ended. */
    size_t running;
    int exit_status; /* Of the first that failed; 128 + the number for a signal. */
} supervisor;

void supervisor_init(supervisor *self);

/* Starts the command with this process's present environment. */
stepscope_status supervisor_start(supervisor *self, char *const *command, stepscope_error *error);

void supervisor_signal(const supervisor *self, int number);

/* Returns the exit status, and releases the supervisor. */
int supervisor_wait(supervisor *self, int64_t agent_patience_ns);
