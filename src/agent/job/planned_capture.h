/* The capture that `stepscope run --capture-steps` asks for.
 *
 * A Python trainer waits at the first of those steps until the whole job is being recorded. The
 * chief starts the capture when all have arrived, or soon after its own have. A C trainer never
 * waits, and need not: its rings have everything, so the past is saved once the last of those steps
 * has ended. */
#pragma once

#include "agent/job/job_capture.h"

/* "FIRST:LAST" */
#define PLANNED_STEPS_VARIABLE "STEPSCOPE_CAPTURE_STEPS"

typedef struct planned_capture {
    job_captures *job;
    int arrived_count;
    bool has_begun;
} planned_capture;

/* Both ends count, and one number is one step. */
bool planned_steps_parse(const char *text, int64_t *first, int64_t *last);

/* False if memory runs out. */
bool planned_capture_attach(trainer *watched, planned_capture *plan);
