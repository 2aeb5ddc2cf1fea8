/* A trainer's pace: the time from one step's completion to the next, with all that lies between. */
#pragma once

#include "agent/process/trainer.h"

/* Means for a step, in ticks. */
typedef struct pace {
    uint64_t steps; /* 0 if there are too few. */
    double step_ticks;
    double input_ticks;
    double pause_ticks; /* Checkpoints, compiles and evaluation. */
} pace;

/* The series that trains, by the steps that ended since then, or else by all. NULL before any. */
const step_series *pace_main_series(const trainer *watched, uint64_t since_ticks);

/* Of one of the history's series, on the device where that is known. Over the last few seconds,
 * without the series' first steps and those that a tracer disturbed. */
pace pace_lately(const trainer *watched, const step_series *series);
