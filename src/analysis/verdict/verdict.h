/* Why the steps take as long as they do. docs/metrics.md gives the rules and their thresholds. */
#pragma once

#include "analysis/tool.h"

typedef enum cause {
    CAUSE_INPUT,
    CAUSE_STRAGGLER,
    CAUSE_CHECKPOINT,
    CAUSE_COMMUNICATION,
    CAUSE_COMPILE,
    CAUSE_HOST,
    CAUSE_NONE,
    CAUSE_UNKNOWN,
} cause;

typedef struct finding {
    cause what;
    const char *host_name; /* Points into the profile. NULL if it is about all of them. */
    double ms_per_step;
    double percent; /* Of the time from one step to the next: the most that mending it saves. */
    char summary[512];
    char evidence[768];
    const char *remedy;
} finding;

/* The costliest first. If nothing is wrong there is one, CAUSE_NONE or CAUSE_UNKNOWN. */
typedef struct verdict {
    finding findings[CAUSE_NONE];
    size_t count;
} verdict;

stepscope_status verdict_reach(const tool_input *input, verdict *out, stepscope_error *error);

const char *cause_name(cause what);

/* In the framework's own terms. */
const char *cause_remedy(cause what, framework maker);
