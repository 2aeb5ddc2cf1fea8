/* Samples added up by function or by line, over any hosts. Its texts point into their summaries. */
#pragma once

#include "model/summary.h"

typedef struct tally_key {
    span function;
    span file;
    span scope;
    uint32_t line;  /* 0 for the whole function. */
    uint32_t group; /* Keeps rows apart, as the caller likes. */
} tally_key;

typedef struct tally_row {
    tally_key key;
    double own_ps;
    double slow_ps;
    double state_ps[THREAD_STATE_COUNT];
    uint64_t count;
    double total_ps;            /* With the functions that it calls. */
    const stack_total *counted; /* The last in `total_ps`, since a function may call itself. */
    uint32_t hottest_line;
    double hottest_ps;
} tally_row;

/* A zeroed one is empty. */
typedef struct stack_tally {
    ARRAY_OF(tally_row) rows;
    id_map places;
    tally_row spare; /* Stands in when memory has run out. */
    bool failed;
} stack_tally;

tally_key tally_key_of_function(const host_summary *summary, uint32_t frame, uint32_t group);
tally_key tally_key_of_line(const host_summary *summary, uint32_t frame, uint32_t group);

/* Adds the row if need be. It is valid until the next is added. */
tally_row *tally_row_of(stack_tally *all, tally_key key);

/* Or NULL. */
const tally_row *tally_find(const stack_tally *all, tally_key key);

void tally_add_own(tally_row *row, const stack_total *samples);
void tally_add_total(tally_row *row, const stack_total *samples, double time_ps);
void tally_release(stack_tally *all);
