/* Finds the window of a capture by steps: the first N whole ones of any one name. */
#pragma once

#include "agent/process/trainer.h"
#include "agent/sources/ring_snapshot.h"

typedef struct step_tally {
    uint32_t name;
    int64_t count;
    uint64_t first_start;
} step_tally;

typedef struct step_count {
    step_tally tallies[HISTORY_MAX_SERIES];
    size_t seen;
    uint64_t first_start; /* The window, once it is found. */
    uint64_t last_end;
} step_count;

/* Looks at the new entries of `steps`, and returns whether the window is found. */
bool step_count_update(step_count *self, const trainer *source, const record_list *steps,
                       uint64_t from_ticks, int64_t wanted);
