/* Stretches of time that have one owner each. */
#pragma once

#include "model/host.h"
#include "model/ledger.h"

typedef struct stretch {
    int64_t start_ps;
    int64_t end_ps;
    uint32_t kind; /* Of the event that names it, or NO_INDEX. */
    uint32_t owner;
} stretch;

/* A column. Once flat, it is in order and nothing in it overlaps. */
typedef ARRAY_OF(stretch) stretch_list;

/* Where stretches overlap, the owner that is first in `ranking` gets the time. `ranking` has every
 * owner in the list, and ends with OWNER_NONE. */
bool stretches_flatten(stretch_list *list, const time_owner *ranking);

/* Of a flat list: the first that ends after `time_ps`, or the count. */
size_t stretches_from(const stretch_list *list, int64_t time_ps);

/* Of a flat list. OWNER_NONE between stretches. */
time_owner stretches_owner_at(const stretch_list *list, int64_t time_ps);

/* Flattens stretches that come in order of start, without keeping them. Start from
 * `{.ranking = ..., .out = ...}`. */
typedef struct flattening {
    const time_owner *ranking;
    stretch_list *out;
    stretch open[OWNER_COUNT]; /* Each owner's that ends last. */
    int64_t now_ps;
    int64_t last_end_ps;
    bool has_begun;
    bool failed;
} flattening;

void flattening_add(flattening *work, stretch next);
bool flattening_end(flattening *work);
