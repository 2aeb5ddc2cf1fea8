/* What the system tells of a process that is not our child: how it ended, or what it is doing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum process_fate {
    PROCESS_ALIVE,
    PROCESS_EXITED,
    PROCESS_SIGNALLED,
    PROCESS_VANISHED, /* Reaped before we could look, on a kernel older than 6.15. */
} process_fate;

typedef struct process_end {
    process_fate fate;
    int number; /* The exit status, or the signal's. */
} process_end;

/* A descriptor that becomes readable when the process ends, or -1. */
int process_watch(int pid);

/* `watch` may be -1. */
process_end process_read_end(int pid, int watch);

/* By a signal or a debugger. */
bool process_is_stopped(int pid);

/* The CPU time that it has used, or -1. */
int64_t process_cpu_ns(int pid);
