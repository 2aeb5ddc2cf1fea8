/* What the verdict's rules share. */
#pragma once

#include "analysis/verdict/periods.h"
#include "analysis/verdict/verdict.h"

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

/* It takes this many steps to know that one of them is out of the ordinary. */
enum { STEPS_FOR_A_ONE_OFF = 8 };

typedef struct verdict_search {
    period_list hosts;
    double period_ps; /* From one step to the next, averaged over the hosts. */
    framework maker;
    bool has_device;
    const host_periods *straggler; /* Once one is found. */
    verdict *out;
    bool failed;
} verdict_search;

/* Each adds at most one finding. The straggler's must come first. */
void find_straggler(verdict_search *facts);
void find_input(verdict_search *facts);
void find_checkpoint(verdict_search *facts);
void find_communication(verdict_search *facts);
void find_compile(verdict_search *facts);
void find_host_overhead(verdict_search *facts);

/* `where` may be NULL. The caller writes the summary and the evidence. */
finding *add_finding(verdict_search *facts, cause what, const host_periods *where, double cost_ps);

/* Appends to a finding's text, cutting what does not fit. */
#define finding_write(field, ...)                                                                  \
    snprintf((field) + strlen(field), sizeof(field) - strlen(field), __VA_ARGS__)

/* The longest that a name from the profile gets in a sentence. */
#define NAME_PRINT(name) (int)MIN_OF((name).size, 100), (name).data

static inline double in_ms(double ps)
{
    return ps / (double)PS_PER_MS;
}
