/* What a host is doing at each moment, over any set of its tracks.
 *
 * Each track is flattened into the moments at which its activity changes, and the tracks are
 * merged through a heap. That takes O(events x log tracks) time, and no memory for each event. */
#pragma once

#include "model/summary.h"

/* Where several happen at once, the later one here names the moment. */
typedef enum activity {
    ACTIVITY_NONE,
    ACTIVITY_UNKNOWN,
    ACTIVITY_DEVICE_COPY,
    ACTIVITY_COMPUTE_SCOPE, /* A scope called "backward" may be waiting; its ops say more. */
    ACTIVITY_BACKGROUND_COMMUNICATION,
    ACTIVITY_COMPUTE,
    ACTIVITY_COMMUNICATION,
    ACTIVITY_INPUT,
    ACTIVITY_COMPILE,
    ACTIVITY_CHECKPOINT,
    ACTIVITY_DEVICE_INPUT,
    ACTIVITY_DEVICE_COMMUNICATION,
    ACTIVITY_DEVICE_COMPUTE,
    ACTIVITY_COUNT,
} activity;

#define ACTIVITY_BIT(which) (1U << (which))

typedef struct activity_cursor activity_cursor;

/* Start from `{.trace = ...}`, add the tracks, then run it. */
typedef struct activity_sweep {
    const host_trace *trace;
    bool has_ops; /* If not, scopes are all there is to tell compute by. */
    ARRAY_OF(activity_cursor) cursors;
    ARRAY_OF(activity_cursor *) heap;
    bool failed;
} activity_sweep;

void activity_sweep_add(activity_sweep *sweep, const track *line, bool runs_steps);

/* A stretch of time in which nothing changes. */
typedef struct activity_stretch {
    int64_t begin_ps;
    int64_t end_ps;
    uint32_t active; /* ACTIVITY_BIT() of each that some track has. */
} activity_stretch;

/* Calls `visit` for each stretch in which something is active, in order. Releases the sweep, and
 * returns false if memory ran out. */
bool activity_sweep_run(activity_sweep *sweep,
                        void (*visit)(void *context, activity_stretch stretch), void *context);
