/* Totals by name over several hosts. They point into the hosts' summaries. */
#pragma once

#include "analysis/common/tool_input.h"

typedef struct combined_total {
    span name;
    span type;  /* An op's. */
    bool apart; /* An op on a device, or an event that is not counted as one. */
    time_total time;
    const name_total *first; /* For events, the first host's. */
} combined_total;

/* A zeroed one is empty. */
typedef struct combined_totals {
    ARRAY_OF(combined_total) rows;
    id_map places;
    bool failed;
} combined_totals;

void combine_events(const tool_input *input, combined_totals *out);
/* The same without bookkeeping, idle threads and samples. */
void combine_work(const tool_input *input, combined_totals *out);
void combine_ops(const tool_input *input, combined_totals *out);

/* Adds to the row with the same name, type and `apart`. */
void combined_add(combined_totals *all, combined_total more);

/* The row that `like` would be added to, or NULL. */
const combined_total *combined_find(const combined_totals *all, const combined_total *like);
/* Whether an event says what the time goes on, unlike the machinery that waits around it. */
bool combined_is_work(const combined_total *event);

void combined_release(combined_totals *all);
