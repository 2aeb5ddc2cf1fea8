/* What a stretch of a step was spent on. */
#pragma once

#include "base/span.h"

typedef enum step_part {
    PART_INPUT,
    PART_COMPUTE,
    PART_COMMUNICATION,
    PART_COMPILE,
    PART_CHECKPOINT,
    PART_OTHER,
    PART_IDLE,
    PART_COUNT,
} step_part;

/* "input", "compute" ... */
const char *step_part_name(step_part part);

/* The part that a scope in a user's code stands for, by the words of its name. */
step_part step_part_of_scope(span name);

/* The part with exactly this name, or PART_COUNT. */
step_part step_part_named(span name);
