/* What /proc says of another process's threads. */
#pragma once

#include "model/stacks.h"
#include "sampler/walk.h"

/* The id under which /proc lists a Python thread, or 0. `oldest` is the process's first thread. */
int kernel_thread_find(remote_process *from, const python_thread *thread,
                       const python_thread *oldest);

/* Start from `{.pid = ..., .id = ...}`. */
typedef struct kernel_thread {
    int pid;
    int id;
    int file; /* Above 0 while it is open. */
} kernel_thread;

/* THREAD_IN_NATIVE if it runs, and THREAD_STATE_COUNT if it has ended. `gil` is the lock's address.
 */
thread_state kernel_thread_state(kernel_thread *self, uint64_t gil);

/* Closes its file, until the next question. */
void kernel_thread_rest(kernel_thread *self);
