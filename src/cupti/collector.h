/* Turns CUPTI's records into the ring's, and says for which time they are complete. */
#pragma once

#include "base/error.h"
#include "cupti/cupti_api.h"
#include "ring/kernel_tracer.h"

/* The work of a few seconds, which shows whether launching sets the job's pace. */
typedef struct work_rate {
    int64_t since_ns;
    uint64_t count;
    uint64_t busy_ns;
} work_rate;

typedef struct collector {
    const cupti_api *api;
    const tracer_output *output;
    int64_t clock_lead_ns; /* Of CUPTI's clock over the monotonic one. */
    int64_t began_ns;
    int64_t broken_ns; /* When records were last lost. */
    int64_t from_ns;   /* None has been since this; 0 until later work has come. */
    work_rate rate;
    bool is_launch_bound;
    bool has_warned;
} collector;

/* Call once CUPTI records, each time. */
void collector_begin(collector *self);

/* Takes what has run. `is_last` takes every buffer back, and loses what has not. */
stepscope_status collector_collect(collector *self, bool is_last, stepscope_error *error);
