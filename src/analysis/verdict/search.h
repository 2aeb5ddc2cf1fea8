/* What the verdict's rules look at, and what they fill in. */
#pragma once

#include "analysis/common/stack_tally.h"
#include "analysis/common/statistics.h"
#include "analysis/verdict/periods.h"

#include <stdio.h>

/* Shares of the pace. A loss is listed from the first on, and is the verdict beyond the second.
 * A healthy job has no more than that unexplained. */
#define LISTED_SHARE 0.03
#define LOSS_SHARE 0.1

/* A queue that is not recorded seldom hides a wait this long. */
#define UNHIDDEN_SHARE 0.65

/* It takes this many steps to know that one of them is out of the ordinary. */
enum { STEPS_FOR_A_ONE_OFF = 8 };

/* Which of a capture's steps a search covers. They differ only if a tracer ended early. */
typedef enum search_extent {
    SEARCH_ALL_STEPS,
    SEARCH_SPLIT_STEPS,
    SEARCH_LATER_STEPS
} search_extent;

/* How the pace without a cause is known. */
typedef enum prediction { PREDICTION_REPLAY, PREDICTION_ESTIMATE, PREDICTION_NONE } prediction;

typedef struct finding {
    const char *cause;
    time_owner owner; /* The cause's. */
    /* A cause's test sets these. */
    const char *host_name; /* Points into the profile. NULL if it is about all of them. */
    double cost_ps;
    double ms_per_step; /* The same, rounded for a sentence. */
    double pace_ps;
    double percent;
    prediction prediction;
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

typedef struct verdict_search {
    const tool_input *input;
    ARRAY_OF(host_view) views; /* The input's, each with the summary of that extent. */
    period_list hosts;
    double period_ps;  /* From one step to the next as recorded, averaged over the hosts. */
    double pace_ps;    /* The same without the tracer. */
    size_t step_count; /* On the host that has most. */
    uint32_t measured_parts;
    framework maker;
    bool has_device;
    const host_periods *straggler; /* Once one is found. */
    tally_key blamed[4];           /* The slow functions that have been found. */
    size_t blamed_count;
    finding maybe_hidden; /* The largest wait that a queue may hide, if any. */
    bool failed;          /* Memory ran out. */
} verdict_search;

verdict_search search_begin(const tool_input *input, search_extent extent);

/* False if memory ran out at any time. */
bool search_end(verdict_search *search);

/* For a test to end with, so it gives true. `named` is the host to blame, or NULL. */
bool finding_set(finding *found, const verdict_search *search, const host_periods *subject,
                 const host_periods *named, double cost_ps);

typedef double host_cost(verdict_search *search, const host_periods *one, const finding *found);

/* Ends a test with the host that loses most, which is named if it has twice as much as any other.
 * A straggler's own losses are already counted, as the reason that it is late. */
bool finding_of_costliest_host(finding *found, verdict_search *search, host_cost *cost_of);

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

/* Formats for numbers that three_digits() has rounded. They never give an exponent. */
#define NUMBER "%.12g"
#define MS NUMBER " ms"
#define COST MS " a step (%.0f%% of the time)"
#define COST_OF(found) (found)->ms_per_step, (found)->percent

/* For a sentence. */
static inline double in_ms(double ps)
{
    return three_digits(ps / (double)PS_PER_MS);
}
