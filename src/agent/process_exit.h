/* How a process that is not our child came to its end. */
#pragma once

typedef enum process_fate {
    PROCESS_ALIVE,
    PROCESS_EXITED,
    PROCESS_SIGNALLED,
    PROCESS_VANISHED, /* Reaped before we could look, on a kernel older than 6.15. */
} process_fate;

/* A descriptor that becomes readable when the process ends, or -1. */
int process_watch(int pid);

/* `watch` may be -1. Sets `*signal_number` for PROCESS_SIGNALLED. */
process_fate process_read_fate(int pid, int watch, int *signal_number);
