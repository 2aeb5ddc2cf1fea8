/* The timeline's search: the next match, and a list of them. */
#include "server/timeline_call.h"

#include <stdlib.h>

enum { LISTED_MATCHES = 1000, LISTED_NAME_BYTES = 300 };

/* Matches are ordered by a time, then track, then index. */
typedef struct search_place {
    int64_t time_ps;
    event_ref at;
} search_place;

typedef struct search {
    search_place from;
    uint64_t counts[2]; /* Of the matches before `from`, and after it. */
    bool is_at_match;
    search_place bounds[2][2]; /* The first and the last of each. */
} search;

static int compare_places(search_place left, search_place right)
{
    if (left.time_ps != right.time_ps) {
        return left.time_ps < right.time_ps ? -1 : 1;
    }
    if (left.at.track != right.at.track) {
        return left.at.track < right.at.track ? -1 : 1;
    }
    return (left.at.index > right.at.index) - (left.at.index < right.at.index);
}

static void count_match(search *state, search_place found)
{
    int order = compare_places(found, state->from);
    if (order == 0) {
        state->is_at_match = true;
        return;
    }
    search_place *bounds = state->bounds[order > 0];
    bool is_first = state->counts[order > 0]++ == 0;
    bounds[0] = is_first || compare_places(found, bounds[0]) < 0 ? found : bounds[0];
    bounds[1] = is_first || compare_places(found, bounds[1]) > 0 ? found : bounds[1];
}

/* The nearest match in that direction, going round at the ends. */
static void write_match(json_writer *json, const timeline *layout, const search *state,
                        bool forward)
{
    uint64_t total = state->counts[0] + state->counts[1] + state->is_at_match;
    json_begin_object(json, NULL);
    json_write_int(json, "count", (int64_t)total);
    if (total > 0) {
        bool wraps = state->counts[forward] == 0;
        size_t side = wraps ? !forward : forward;
        uint64_t place = forward ? state->counts[0] + state->is_at_match + 1 : state->counts[0];
        json_write_int(json, "position", (int64_t)(!wraps ? place : forward ? 1 : total));
        timeline_write_place(json, layout,
                             state->counts[side] > 0 ? state->bounds[side][!forward].at
                                                     : state->from.at);
    }
    json_end_object(json);
}

static stepscope_status hold_matches(api_call *call, timeline *layout, stepscope_error *error)
{
    match_query query;
    TRY(call_match_query(call, &query, error));
    return query.key == NULL
               ? error_set(error, STEPSCOPE_BAD_ARGUMENT, "give 'text' or 'is' to search for")
               : timeline_hold_matches(layout, &query, error);
}

stepscope_status api_search(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    search state = {0};
    TRY(call_timeline(call, &layout, error));
    TRY(call_number(call, "from", -TIME_LIMIT_PS, 3 * TIME_LIMIT_PS, &state.from.time_ps, error));
    if (call_text(call, "event") != NULL &&
        call_event(call, layout, &state.from.at, NULL) == STEPSCOPE_OK) {
        state.from.time_ps = timeline_start_of(layout, state.from.at);
    }
    TRY(hold_matches(call, layout, error));
    for (uint32_t number = 0; number < layout->tracks.count; number++) {
        const timeline_track *shown = &layout->tracks.items[number];
        for (size_t i = 0; i < shown->matches.count; i++) {
            event_ref at = {number, match_event(shown, i)};
            count_match(&state, (search_place){timeline_start_of(layout, at), at});
        }
    }
    timeline_drop_matches(layout);
    write_match(&call->json, layout, &state, call_text(call, "back") == NULL);
    return STEPSCOPE_OK;
}

/* The first so many in order, of any number that are offered. */
typedef struct match_list {
    search_place items[2 * LISTED_MATCHES];
    size_t count;
    bool is_cut; /* Then the item at LISTED_MATCHES - 1 is the last that may be listed. */
    uint64_t offered;
    double total_ps;
} match_list;

static int compare_listed(const void *left, const void *right)
{
    return compare_places(*(const search_place *)left, *(const search_place *)right);
}

static void cut_list(match_list *list)
{
    qsort(list->items, list->count, sizeof *list->items, compare_listed);
    list->is_cut = list->count >= LISTED_MATCHES;
    list->count = MIN_OF(list->count, LISTED_MATCHES);
}

static void offer(match_list *list, search_place found)
{
    list->offered++;
    if (!list->is_cut || compare_places(found, list->items[LISTED_MATCHES - 1]) < 0) {
        list->items[list->count++] = found;
    }
    if (list->count == ARRAY_COUNT(list->items)) {
        cut_list(list);
    }
}

static void write_list(json_writer *json, const timeline *layout, const match_list *list)
{
    buffer name = {0};
    json_begin_object(json, NULL);
    json_write_int(json, "count", (int64_t)list->offered);
    json_write_double(json, "total_ps", list->total_ps);
    json_begin_array(json, "matches");
    for (size_t i = 0; i < list->count; i++) {
        event_ref at = list->items[i].at;
        name.size = 0;
        timeline_append_name(&name, &layout->tracks.items[at.track], at.index);
        name.size = MIN_OF(name.size, LISTED_NAME_BYTES);
        json_begin_object(json, NULL);
        json_write_span(json, "name", buffer_span(&name));
        timeline_write_place(json, layout, at);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    json->out->failed |= name.failed;
    buffer_release(&name);
}

stepscope_status api_matches(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    match_list list = {0};
    bool by_length = call_text(call, "longest") != NULL;
    TRY(call_timeline(call, &layout, error));
    TRY(hold_matches(call, layout, error));
    for (uint32_t number = 0; number < layout->tracks.count; number++) {
        const timeline_track *shown = &layout->tracks.items[number];
        for (size_t i = 0; i < shown->matches.count; i++) {
            event_ref at = {number, match_event(shown, i)};
            int64_t duration_ps = shown->line->duration_ps[at.index];
            list.total_ps += (double)duration_ps;
            offer(&list,
                  (search_place){by_length ? -duration_ps : timeline_start_of(layout, at), at});
        }
    }
    timeline_drop_matches(layout);
    cut_list(&list);
    write_list(&call->json, layout, &list);
    return STEPSCOPE_OK;
}
