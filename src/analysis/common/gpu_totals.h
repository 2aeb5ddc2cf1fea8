/* A host's GPU counters, card by card. */
#pragma once

#include "model/gpu/counters.h"
#include "model/summary.h"

typedef struct gpu_totals {
    int number;
    uint64_t samples;
    double mean[GPU_COUNTER_COUNT]; /* NaN for what was not measured. */
    double most[GPU_COUNTER_COUNT];
} gpu_totals;

/* Returns how many cards have any. */
size_t gpu_totals_of(const host_summary *summary, gpu_totals out[GPU_MAX_CARDS]);

/* Empty if it is not known. */
span gpu_card_name(const host_summary *summary, int number);
