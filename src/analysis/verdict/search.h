/* What the verdict's rules look at, and what they fill in. */
#pragma once

#include "analysis/verdict/periods.h"

#include <stdio.h>

/* Shares of the time from one step to the next. */
#define STRAGGLER_SHARE 0.2
#define INPUT_SHARE 0.25
#define STALL_SHARE 0.1
#define ONE_OFF_SHARE 0.4
#define DEVICE_COMMUNICATION_SHARE 0.2
#define CPU_COMMUNICATION_SHARE 0.6
#define IDLE_CPU_COMMUNICATION_SHARE 0.4
#define STARVED_DEVICE_SHARE 0.4
#define UNEXPLAINED_SHARE 0.7
#define GARBAGE_COLLECTION_SHARE 0.25
#define EVALUATION_SHARE 0.25
#define FUNCTION_SHARE 0.15
#define LIKELY_FUNCTION_SHARE 0.25
#define DOUBTFUL_FUNCTION_SHARE 0.3

/* It takes this many steps to know that one of them is out of the ordinary. */
enum { STEPS_FOR_A_ONE_OFF = 8 };

/* Which of a capture's steps a search covers. They differ only if a tracer ended early. */
typedef enum search_extent {
    SEARCH_ALL_STEPS,
    SEARCH_SPLIT_STEPS,
    SEARCH_LATER_STEPS
} search_extent;

typedef struct verdict_search {
    const tool_input *input;
    ARRAY_OF(host_view) views; /* The input's, each with the summary of that extent. */
    period_list hosts;
    double period_ps;  /* From one step to the next, averaged over the hosts. */
    size_t step_count; /* On the host that has most. */
    uint32_t measured_parts;
    framework maker;
    bool has_device;
    const host_periods *straggler; /* Once one is found. */
    bool failed;                   /* Memory ran out. */
} verdict_search;

verdict_search search_begin(const tool_input *input, search_extent extent);

/* False if memory ran out at any time. */
bool search_end(verdict_search *search);

typedef struct finding {
    const char *cause;
    /* A cause's test sets these. */
    const char *host_name; /* Points into the profile. NULL if it is about all of them. */
    double ms_per_step;
    double percent; /* Of the time from one step to the next: the most that mending it saves. */
    const host_periods *subject; /* The host that the evidence is to come from, */
    const host_periods *peer;    /* and one to compare it with. */
    /* Its evidence sets these. */
    char summary[1024];
    char evidence[1024];
    struct {
        char function[256];
        char file[1024];
        int64_t line;
    } where;               /* The user's own code. */
    const char *remedy_of; /* Another cause, if the evidence shows that its remedy fits better. */
    const char *remedy;
} finding;

/* For a test to end with, so it gives true. `named` is the host to blame, or NULL. */
bool finding_set(finding *found, const verdict_search *search, const host_periods *subject,
                 const host_periods *named, double cost_ps);

/* `line` is 0 if it is unknown. */
void finding_place(finding *found, span function, span file, int64_t line);

/* Whether the search shows the cause. */
typedef bool cause_test(verdict_search *search, finding *found);

/* Puts into words what the test found. */
typedef void cause_evidence(verdict_search *search, finding *found);

/* Appends to a finding's text, cutting what does not fit. */
#define finding_write(field, ...)                                                                  \
    snprintf((field) + strlen(field), sizeof(field) - strlen(field), __VA_ARGS__)

/* The longest that a name from the profile gets in a sentence. */
#define NAME_PRINT(name) (int)MIN_OF((name).size, 100), (name).data

static inline double in_ms(double ps)
{
    return ps / (double)PS_PER_MS;
}
