/* What libstepscope exports for the Python package, which is always built with it. This is not
 * part of the public interface. The messages are in ring/control.h. */
#pragma once

#include <stdbool.h>
#include <stepscope.h>

/* Call before stepscope_init(): this process will read and answer the agent's messages. */
STEPSCOPE_API void stepscope_channel_enable(void);

/* Call as early as may be. See record/reader_permit.h. */
STEPSCOPE_API void stepscope_channel_permit_reading(void);

/* Waits up to `timeout_ms` for a message. Returns its size; 0 on a timeout; -1 once there is no
 * agent, which is also at once after stepscope_shutdown() and in a forked child. */
STEPSCOPE_API long stepscope_channel_receive(char *bytes, size_t capacity, int timeout_ms);

/* Never blocks. Returns 0, or -1 if the message was not sent. */
STEPSCOPE_API int stepscope_channel_send(const char *bytes, size_t size);

/* As stepscope_shutdown(), but the agent waits to learn the exit status. */
STEPSCOPE_API void stepscope_channel_leave_for_exit(void);

/* The recorder's clock; 0 if nothing is recorded. */
STEPSCOPE_API uint64_t stepscope_channel_ticks(void);

/* A marker of a marker_kind, put into a device's queue at `ticks`, was reached so much later. */
STEPSCOPE_API void stepscope_channel_record_marker(int kind, uint64_t ticks, uint64_t delay_ns);

/* Starts our tracer of a GPU's kernels, or makes it leave CUPTI to another. False if the process
 * has no CUDA context yet for a start, or if CUPTI did not answer in time. */
STEPSCOPE_API bool stepscope_channel_trace_kernels(bool should_trace);

typedef struct stepscope_group {
    int rank;
    int size;
    const char *address; /* The same for all its ranks. May be empty. */
    int parent_pid;      /* Of the process that started the ranks through multiprocessing, or 0. */
} stepscope_group;

/* Tells of the framework's process group, now and in later greetings. Ranks that joined before
 * anything showed them to be one job then come together at one agent, which may take a moment.
 * Returns whether this process has moved to another. */
STEPSCOPE_API bool stepscope_channel_join_group(const stepscope_group *group);
