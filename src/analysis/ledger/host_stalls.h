/* What the threads that feed a device do when they are not launching its work. */
#pragma once

#include "analysis/ledger/device_timeline.h"
#include "analysis/ledger/stretch.h"

/* A thread that starts no op for this long is doing something else. */
#define QUIET_PS (500 * PS_PER_US)

typedef struct host_threads {
    const host_trace *trace;
    const bool *is_training; /* For each track. */
    /* The time that samples show to be input or a checkpoint. May be empty. */
    const stretch_list *sampled;
} host_threads;

/* Fills `out`, which is then flat. All time outside it is OWNER_LAUNCH's; that owner's stretches in
 * it are launches that waited for room in the queue. Release `out` in either case. */
bool host_stalls_find(const host_threads *threads, const device_timeline *timeline,
                      stretch_list *out);

/* The same for a host without a device. `idle` has the long stretches in which no op runs. Without
 * ops, a scope is taken for the script's own only if it is named like logging. */
bool host_stalls_find_on_cpu(const host_threads *threads, const stretch_list *idle, bool has_ops,
                             stretch_list *out);

/* Where no call is recorded, a host that reads a few bytes back has waited for them. */
bool work_shows_a_wait(const device_timeline *timeline, const work_item *item);
