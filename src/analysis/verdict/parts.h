/* The causes that are one part of the step. */
#pragma once

#include "analysis/verdict/search.h"

typedef struct part_spread {
    double steady_share; /* Without the step that has most. */
    double later_share;  /* Without the first step, which may be warming up. */
    size_t notable_count;
    const period *worst;
} part_spread;

part_spread spread_of(const host_periods *one, step_part part);

/* Says in which steps the part was large, and its largest event. */
void give_evidence(finding *found, const host_periods *one, step_part part);

const host_periods *host_with_most(const verdict_search *search, step_part part,
                                   const host_periods *except);

/* One host is named if it has twice as much as any other. */
const host_periods *if_alone(const verdict_search *search, const host_periods *most,
                             step_part part);

cause_test input_test;
cause_evidence input_evidence;

cause_test checkpoint_test;
cause_evidence checkpoint_evidence;
