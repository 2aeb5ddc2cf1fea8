/* A host's time as whole turns of its training loop: one step of the main series, and all that
 * lies between it and the next, such as input, checkpoints and evaluation. */
#pragma once

#include "analysis/tool.h"

typedef struct cycle {
    int64_t number;
    double length_ps;
    double part_ps[PART_COUNT];
    double collective_ps;
} cycle;

typedef struct host_cycles {
    const host_view *view;
    ARRAY_OF(cycle) turns;
    cycle mean;
} host_cycles;

/* Only the hosts that have a whole step. A zeroed list is empty. */
typedef ARRAY_OF(host_cycles) cycle_list;

bool cycles_find(const tool_input *input, cycle_list *out);
void cycles_release(cycle_list *hosts);
