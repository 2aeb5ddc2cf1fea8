/* A host's time as whole periods of its training loop: one step of the main series, and all that
 * lies between it and the next, such as input, checkpoints and evaluation. */
#pragma once

#include "analysis/common/tool_input.h"

typedef struct period {
    int64_t number;
    double length_ps;
    double part_ps[PART_COUNT];
    double collective_ps;
    double evaluation_ps; /* Also among the parts. Without its checkpoints. */
} period;

typedef struct host_periods {
    const host_view *view;
    ARRAY_OF(period) periods;
    period mean;
} host_periods;

/* Only the hosts that have a whole step. A zeroed list is empty. */
typedef ARRAY_OF(host_periods) period_list;

/* The result points into `views`. */
bool periods_find(const host_view *views, size_t count, period_list *out);
void periods_release(period_list *hosts);
