/* A host's time as whole periods of its training loop: one step of the main series, and all that
 * lies between it and the next, such as input, checkpoints and evaluation. With a device they
 * are as it completed them. Steps that are cut or in doubt have none. */
#pragma once

#include "analysis/common/tool_input.h"

typedef struct period {
    int64_t number;
    double length_ps;
    double part_ps[PART_COUNT];
    double collective_ps;
    double evaluation_ps;      /* Also among the parts. Without its checkpoints. */
    double evaluation_work_ps; /* Of that, what is no wait. */
} period;

/* See balance.h. */
typedef struct balance {
    ledger_basis basis;
    double pace_ps; /* Without the tracer, if the capture has steps from before it. */
    double owned_ps[OWNER_COUNT];
    double blamed_ps; /* What findings have given to functions so far. */
} balance;

typedef struct host_periods {
    const host_view *view;
    ARRAY_OF(period) periods;
    period mean; /* As recorded. */
    balance balance;
} host_periods;

/* Only the hosts that have a whole step. A zeroed list is empty. */
typedef ARRAY_OF(host_periods) period_list;

/* The result points into `views`. */
bool periods_find(const host_view *views, size_t count, period_list *out);
void periods_release(period_list *hosts);
