#include "server/timeline/matches.h"

#include "base/parallel.h"
#include "model/order.h"
#include "server/timeline/pattern.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef enum kind_answer { KIND_NEVER, KIND_ALWAYS, KIND_SOMETIMES } kind_answer;

typedef struct host_search {
    timeline *layout;
    const timeline_host *owner;
    const match_query *query;
    uint8_t *answers; /* A kind_answer for each of the host's kinds. */
    atomic_bool failed;
} host_search;

/* Each has its own pattern, because regexec() takes a lock in it. */
typedef struct track_search {
    const match_query *query;
    pattern wanted;
    arg_list args;
    buffer scratch;
} track_search;

static kind_answer answer_for(const match_query *query, const pattern *wanted,
                              const host_trace *trace, const event_kind *kind)
{
    if (query->kind == MATCH_ROW) {
        return identity_may_have_kind(&query->row, trace, kind) ? KIND_SOMETIMES : KIND_NEVER;
    }
    bool is_named =
        pattern_is_in(wanted, names_text(&trace->names, kind->name)) ||
        (kind->label != 0 && pattern_is_in(wanted, names_text(&trace->names, kind->label)));
    return is_named ? KIND_ALWAYS : query->reads_args ? KIND_SOMETIMES : KIND_NEVER;
}

static bool has_argument(track_search *search, const host_trace *trace, const track *line,
                         uint32_t index)
{
    args_read(&search->args, trace, line, index);
    for (size_t i = 0; i < search->args.count; i++) {
        search->scratch.size = 0;
        buffer_printf(&search->scratch, "%.*s=", SPAN_PRINT(search->args.items[i].name));
        timeline_append_arg(&search->scratch, &search->args.items[i]);
        if (pattern_is_in(&search->wanted, buffer_text(&search->scratch))) {
            return true;
        }
    }
    return false;
}

static bool is_match(track_search *search, const timeline_track *shown, uint32_t index,
                     kind_answer answer)
{
    const match_query *query = search->query;
    const host_trace *trace = shown->owner->source->trace;
    if (query->place != NULL) {
        search->scratch.size = 0;
        timeline_append_place(&search->scratch, shown, index);
        if (!span_is(buffer_span(&search->scratch), query->place)) {
            return false;
        }
    }
    return answer == KIND_ALWAYS ||
           (query->kind == MATCH_ROW
                ? identity_has_event(&query->row, trace, shown->line, index, &search->args)
                : has_argument(search, trace, shown->line, index));
}

static void search_track(void *context, size_t number)
{
    host_search *host = context;
    const match_query *query = host->query;
    timeline_track *shown = &host->layout->tracks.items[host->owner->first_track + number];
    track_search search = {query};
    bool done = !query->reads_args ||
                pattern_make(query->text, query->is_regex, &search.wanted, NULL) == STEPSCOPE_OK;
    for (uint32_t at = 0; shown->zoom.rows.count > 0 && at < shown->line->count && done; at++) {
        uint32_t index = shown->zoom.events[at];
        kind_answer answer = host->answers[shown->line->kind[index]];
        done = answer == KIND_NEVER || !is_match(&search, shown, index, answer) ||
               column_push(&shown->matches, at);
    }
    if (!done || search.args.failed || search.scratch.failed) {
        host->failed = true;
    }
    pattern_release(&search.wanted);
    args_release(&search.args);
    buffer_release(&search.scratch);
}

static bool search_events(timeline *layout, const timeline_host *owner, const match_query *query,
                          const pattern *wanted)
{
    const host_trace *trace = owner->source->trace;
    host_search search = {layout, owner, query, malloc(trace->kinds.count + 1)};
    if (search.answers == NULL) {
        return false;
    }
    for (size_t i = 0; i < trace->kinds.count; i++) {
        search.answers[i] = answer_for(query, wanted, trace, &trace->kinds.items[i]);
    }
    parallel_for(trace->tracks.count, search_track, &search);
    free(search.answers);
    return !search.failed;
}

static bool search_steps(timeline_track *shown, const match_query *query)
{
    const host_summary *summary = &shown->owner->source->summary;
    uint32_t main_series = host_summary_main_series(summary);
    for (uint32_t at = 0; at < shown->line->count; at++) {
        const step *one = &summary->steps.items[shown->zoom.events[at]];
        span series = summary_name(summary, summary->series.items[one->series].name);
        if (one->number == query->step &&
            (query->series == NULL ? one->series == main_series : span_is(series, query->series)) &&
            !column_push(&shown->matches, at)) {
            return false;
        }
    }
    return true;
}

static stepscope_status find_matches(timeline *layout, const match_query *query,
                                     stepscope_error *error)
{
    pattern wanted;
    stepscope_status status = pattern_make(query->text, query->is_regex, &wanted, error);
    for (size_t i = 0; i < layout->tracks.count; i++) {
        column_release(&layout->tracks.items[i].matches);
    }
    for (size_t i = 0; i < layout->hosts.count && status == STEPSCOPE_OK; i++) {
        const timeline_host *owner = &layout->hosts.items[i];
        if (query->host != NULL && strcmp(query->host, owner->source->name) != 0) {
            continue;
        }
        bool done =
            query->kind == MATCH_STEP
                ? search_steps(&layout->tracks.items[owner->first_track - 1], query)
                : owner->source->trace == NULL || search_events(layout, owner, query, &wanted);
        status = done ? STEPSCOPE_OK : error_no_memory(error);
    }
    pattern_release(&wanted);
    return status;
}

stepscope_status timeline_hold_matches(timeline *layout, const match_query *query,
                                       stepscope_error *error)
{
    pthread_mutex_lock(&layout->matches_lock);
    if (layout->matches_key != NULL && strcmp(layout->matches_key, query->key) == 0) {
        return STEPSCOPE_OK;
    }
    stepscope_status status = find_matches(layout, query, error);
    free(layout->matches_key);
    layout->matches_key = status == STEPSCOPE_OK ? strdup(query->key) : NULL;
    if (status != STEPSCOPE_OK) {
        timeline_drop_matches(layout);
    }
    return status;
}

void timeline_drop_matches(timeline *layout)
{
    pthread_mutex_unlock(&layout->matches_lock);
}

typedef struct row_time {
    size_t first; /* The row's run of the track's `zoom.events`. */
    size_t end;
    int64_t time_ps;
} row_time;

static bool is_before(const void *items, size_t match, const void *key)
{
    const timeline_track *shown = items;
    const row_time *wanted = key;
    uint32_t at = shown->matches.items[match];
    return at < wanted->first ||
           (at < wanted->end && shown->line->start_ps[match_event(shown, match)] < wanted->time_ps);
}

bool box_has_match(const timeline_track *shown, const zoom_row *row, const zoom_box *box)
{
    size_t first = (size_t)(row->events - shown->zoom.events);
    row_time from = {first, first + row->count, box->begin_ps};
    size_t match = lower_bound(shown, shown->matches.count, &from, is_before);
    /* Counted, since the next box may begin just as this one ends. */
    return match < shown->matches.count && shown->matches.items[match] < from.end &&
           shown->matches.items[match] <
               first + zoom_row_first_from(row, box->begin_ps) + box->count;
}
