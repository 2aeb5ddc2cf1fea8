/* A run over the clock, at the resolution of a screen. Each point has the longest step in its time
 * beside the mean, so that no stall is hidden, however far out the view. */
#pragma once

#include "history/review.h"
#include "wire/json_writer.h"

/* The member "chart". `shown` counts from the run's start, and is cut to its length. */
void run_write_chart(json_writer *json, const run_review *review, run_stretch shown);
