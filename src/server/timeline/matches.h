/* The events that a search or a table's link asks for. Finding them takes a pass over the capture,
 * and every frame of a zoom wants them, so a timeline keeps the last. */
#pragma once

#include "analysis/common/event_identity.h"
#include "server/timeline/timeline.h"

typedef enum match_kind { MATCH_TEXT, MATCH_ROW, MATCH_STEP } match_kind;

/* NULL members ask for nothing. */
typedef struct match_query {
    const char *key; /* The same only for queries that are. */
    match_kind kind;
    const char *host;
    const char *place; /* See timeline_append_place(). */
    /* MATCH_TEXT. An argument is searched as "name=value". */
    const char *text;
    bool is_regex;
    bool reads_args;
    /* MATCH_ROW */
    event_identity row;
    /* MATCH_STEP. Without a series, the main one. */
    const char *series;
    int64_t step;
} match_query;

/* Fills each track's `matches`, which stay as they are until timeline_drop_matches(). Call that
 * only on success. */
stepscope_status timeline_hold_matches(timeline *layout, const match_query *query,
                                       stepscope_error *error);
void timeline_drop_matches(timeline *layout);

static inline uint32_t match_event(const timeline_track *shown, size_t match)
{
    return shown->zoom.events[shown->matches.items[match]];
}

bool box_has_match(const timeline_track *shown, const zoom_row *row, const zoom_box *box);
