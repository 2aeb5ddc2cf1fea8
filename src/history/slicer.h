/* Turns a worker's steps, as they come, into slices, and decides which of them stalled.
 *
 * The first steps get a slice each, and so does any that stalls or follows a pause. Other steps
 * share one until it is long enough, so that a quick job costs no more than a slow one. */
#pragma once

#include "history/run.h"

typedef enum timed_kind {
    TIMED_TRAINING,
    TIMED_EVALUATION,
    TIMED_REMAINDER, /* No step of its own: more of the last one, or what follows it. */
} timed_kind;

typedef struct timed_step {
    timed_kind kind;
    run_stretch time;
    int64_t number;
    int64_t part_ns[PART_OTHER]; /* In it, and since the step before. */
    int64_t eval_ns;             /* Likewise, in scopes of evaluation. */
    bool is_disturbed;           /* By a framework's profiler. */
} timed_step;

enum { SLICER_RECENT = 31 };

/* A zeroed one is ready. */
typedef struct step_slicer {
    bool may_queue; /* The host runs ahead of a device, and waits for it every so many steps. */
    int64_t end_ns;
    int64_t count;
    int64_t recent_ns[SLICER_RECENT];
    int64_t longest_ns;
    int long_in_a_row;
    bool is_slice_open;
} step_slicer;

/* False without memory. */
bool step_slicer_add(step_slicer *self, const timed_step *step, run_worker *worker);
