/* Why a host is late, and whether that is a fault or chance. */
#pragma once

#include "analysis/verdict/ranks/paired_steps.h"

typedef enum delay_kind {
    DELAY_INPUT,
    DELAY_CODE,      /* A scope, a function, or time outside the ops. */
    DELAY_MORE_WORK, /* It runs more ops or kernels. */
    DELAY_CROWDED,   /* It waits for a core. */
    DELAY_COMPUTE,   /* The same work takes longer. */
    DELAY_UNKNOWN,
} delay_kind;

typedef struct delay {
    delay_kind kind;
    span name; /* The event that grew most. May be empty. */
    double name_ps;
    double code_ps;      /* By the samples, in lines that the peer hardly runs. */
    double more_percent; /* Of ops or kernels. */
} delay;

/* What the late host does meanwhile. */
delay delay_find(verdict_search *search, const lag *behind);

/* The mean lag; or where that is uncertain, the time of the code that explains it. */
double lag_cost_ps(const lag *behind, delay reason);

/* Whether that is more than one core being slower than another for a while. */
bool lag_is_a_fault(const verdict_search *search, const lag *behind, delay reason);

/* Adds it to the summary, and sets the remedy if it tells of one. */
void delay_describe(finding *found, const lag *behind, delay reason);

/* From the recorded steps to the pace, for time that a tracer lengthens as it does the ops. */
double work_scale(const verdict_search *search);

/* NaN if the host has no such counter. */
double counter_mean(const host_periods *one, const char *name);

/* The share of the time in which its training thread waited for a core. */
static inline double crowding_of(const host_periods *one)
{
    return counter_mean(one, "host.run_queue_wait_percent") / 100;
}
