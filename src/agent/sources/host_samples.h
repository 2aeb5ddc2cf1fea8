/* What the machine was doing beside a trainer's steps, sampled from /proc and the cgroup. */
#pragma once

#include "agent/sources/source.h"
#include "base/cgroup.h"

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
    cgroup cpu_group;
    bool has_cpu_group;
    int64_t read_ns;
    double totals[HOST_COUNTER_COUNT];
    uint64_t count; /* Ever taken. */
    host_sample kept[HOST_SAMPLES_KEPT];
} host_samples;

/* Its state for a trainer is a host_samples. */
extern const source HOST_SOURCE;
