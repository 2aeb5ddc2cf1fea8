/* Finds where a worker's steps became slower, and stayed so.
 *
 * The steps are put into a few hundred groups, without their pauses and stalls. A change must be
 * large, must last, and must stand well clear of how much the groups vary anyway. */
#pragma once

#include "history/run.h"

typedef enum pace_measure {
    PACE_WHOLE,
    PACE_OWN, /* Without the time in collectives, where a rank waits for its peers. */
} pace_measure;

typedef struct pace_change {
    bool is_sudden;
    int64_t onset_ns;
    run_stretch before;
    run_stretch after;
    double before_ns; /* For a step. */
    double after_ns;
} pace_change;

enum { MAX_PACE_CHANGES = 8 };

/* Returns how many. */
size_t pace_find_changes(const run_worker *worker, pace_measure measure,
                         pace_change out[MAX_PACE_CHANGES]);

/* The sum of the slices that have steps and whose middle lies in that time. */
run_slice pace_sum(const run_worker *worker, run_stretch time);

/* For a step; NaN without any. */
double pace_of(const run_slice *slice, pace_measure measure);
