/* A host's time as whole turns of its training loop: one step of the main series, and all that
 * lies between it and the next, such as input, checkpoints and evaluation. */
#pragma once

#include "analysis/tool.h"

typedef struct period {
    int64_t number;
    double length_ps;
    double part_ps[PART_COUNT];
    double collective_ps;
} period;

typedef struct host_periods {
    const host_view *view;
    ARRAY_OF(period) periods;
    period mean;
} host_periods;

/* Only the hosts that have a whole step. A zeroed list is empty. */
typedef ARRAY_OF(host_periods) period_list;

bool periods_find(const tool_input *input, period_list *out);
void periods_release(period_list *hosts);
