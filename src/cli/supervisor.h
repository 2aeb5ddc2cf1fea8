/* The parent of a job's processes. To whoever signals it or waits for it, it acts as the job would.
 * It stays until the job's agents have finished, since in a container our end is theirs. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <signal.h>

typedef struct supervisor {
    sigset_t original_mask;
    struct sigaction original_child_action;
    ARRAY_OF(pid_t) children; /* 0 once one has ended. */
    size_t running;
    int stop_signal; /* One that we got, and obey once the job has. */
    int exit_status; /* Of the first that failed; 128 + the number for a signal. */
} supervisor;

void supervisor_init(supervisor *self);

/* Starts the command with this process's present environment. */
stepscope_status supervisor_start(supervisor *self, char *const *command, stepscope_error *error);

void supervisor_signal(const supervisor *self, int number);

/* Returns the exit status, and releases the supervisor. `command` is the one that was started. */
int supervisor_wait(supervisor *self, char *const *command, int64_t agent_timeout_ns);
