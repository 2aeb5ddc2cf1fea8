/* When the device finished each step, from the markers that the trainer put into its queue.
 *
 * A step is paced once that is known: at once in a job without markers, and otherwise when the next
 * marker arrives, which is a few steps later. Short steps do not all have one, and share the time
 * between two. */
#pragma once

#include "agent/process/step_history.h"

typedef struct device_pace {
    uint64_t count;                         /* Of the history's steps that are paced. */
    step_series series[HISTORY_MAX_SERIES]; /* As the history's, but of the paced steps. */
    bool awaits_markers;
    bool has_marker;      /* Since they began. */
    uint64_t done_ticks;  /* Of the latest paced step. */
    uint64_t step_ticks;  /* The mean between the last two markers. */
    uint64_t ahead_ticks; /* How long the device took to reach the latest. */
} device_pace;

/* Takes the history's new markers, and shows `observe` each step that is then paced. With
 * `is_last`, no more markers will come. */
void device_pace_update(device_pace *self, step_history *history, double ns_per_tick, bool is_last,
                        step_observer *observe, void *context);

/* A paced step as the device saw it: from when it could begin until it was done. */
static inline ring_record step_paced_record(const history_step *step)
{
    ring_record record = step->record;
    record.start = step->paced_start;
    record.end = step->paced_end;
    return record;
}
