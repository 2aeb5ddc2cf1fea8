/* What the machine was doing beside a trainer's steps, sampled from /proc and the cgroup. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum host_counter {
    HOST_PROCESS_CPU,
    HOST_MACHINE_CPU,
    HOST_RUN_QUEUE_WAIT,
    HOST_THROTTLED,
    HOST_RESIDENT,
    HOST_DISK_READ,
    HOST_DISK_WRITTEN,
    HOST_NETWORK_RECEIVED,
    HOST_NETWORK_SENT,
    HOST_COUNTER_COUNT,
} host_counter;

extern const char *const HOST_COUNTER_NAMES[HOST_COUNTER_COUNT];

enum { HOST_SAMPLES_KEPT = 4096 };

typedef struct host_sample {
    uint64_t ticks;
    float values[HOST_COUNTER_COUNT]; /* Over the time since the sample before; NaN if unknown. */
} host_sample;

typedef struct host_samples {
    int pid;
    int step_thread;
    char cgroup_file[512];
    int64_t read_ns;
    double totals[HOST_COUNTER_COUNT];
    uint64_t count; /* Ever taken. */
    host_sample kept[HOST_SAMPLES_KEPT];
} host_samples;

/* `samples` must be zeroed. */
void host_samples_init(host_samples *samples, int pid);

/* Takes a sample if one is due. The run-queue wait is that of `step_thread`. */
void host_samples_update(host_samples *samples, int step_thread, uint64_t ticks);

/* The CPU time that a process has used, or -1. */
int64_t host_process_cpu_ns(int pid);
