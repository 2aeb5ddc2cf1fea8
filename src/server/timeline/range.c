#include "server/timeline/range.h"

#include "analysis/common/groups.h"
#include "analysis/summary/totals.h"
#include "base/text.h"

#include <stdlib.h>

enum { KEY_HOST, KEY_PLACE, KEY_NAME };

typedef struct kind_total {
    time_total time;
    uint32_t event; /* One of them. */
} kind_total;

typedef struct range_sums {
    group_table by_name;  /* Of time_total. */
    group_table by_place; /* The same. */
    id_map places;        /* Of the current track's kinds in the next. */
    ARRAY_OF(kind_total) kinds;
    buffer place;
    buffer name;
} range_sums;

static void add_to(time_total *sum, time_total more)
{
    if (sum != NULL) {
        time_total_add(sum, more);
    }
}

static void add_named(range_sums *sums, const timeline_track *shown, uint32_t index,
                      time_total time)
{
    span host = span_of(shown->owner->source->name);
    sums->place.size = sums->name.size = 0;
    timeline_append_place(&sums->place, shown, index);
    timeline_append_name(&sums->name, shown, index);
    span place = buffer_span(&sums->place);
    add_to(group_of(&sums->by_name, host, place, buffer_span(&sums->name)), time);
    add_to(group_of(&sums->by_place, host, place), time);
}

/* NULL without memory. */
static time_total *total_of(range_sums *sums, const track *line, uint32_t index)
{
    uint32_t kind = line->kind == NULL ? index : line->kind[index];
    uint32_t place = id_map_get(&sums->places, kind);
    if (place == NO_INDEX) {
        place = (uint32_t)sums->kinds.count;
        if (!array_push(&sums->kinds, (kind_total){.event = index}) ||
            !id_map_put(&sums->places, kind, place)) {
            return NULL;
        }
    }
    return &sums->kinds.items[place].time;
}

static bool add_track(range_sums *sums, const timeline_track *shown, const timeline_range *range)
{
    const track *line = shown->line;
    int64_t shift_ps = shown->owner->source->shift_ps;
    uint32_t first = track_first_from(line, range->begin_ps - shift_ps);
    uint32_t end = track_first_from(line, range->end_ps - shift_ps);
    bool nests = line->parent != NULL && track_is_counted(line);
    bool done = true;
    /* A child that starts after the range is still no part of its parent's self time. */
    for (int64_t last_ps = INT64_MIN, i = first;
         done && i < line->count && (i < end || line->start_ps[i] < last_ps); i++) {
        double duration_ps = (double)line->duration_ps[i];
        uint32_t parent = nests ? line->parent[i] : NO_INDEX;
        if (i < end) {
            time_total *own = total_of(sums, line, i);
            add_to(own, (time_total){1, duration_ps, duration_ps});
            last_ps = nests ? MAX_OF(last_ps, event_end_ps(line, i)) : last_ps;
            done = own != NULL;
        }
        if (done && parent >= first && parent < end) {
            add_to(total_of(sums, line, parent), (time_total){0, 0, -duration_ps});
        }
    }
    for (size_t i = 0; i < sums->kinds.count; i++) {
        time_total time = sums->kinds.items[i].time;
        time.self_ps = fmax(time.self_ps, 0);
        add_named(sums, shown, sums->kinds.items[i].event, time);
    }
    sums->kinds.count = 0;
    id_map_release(&sums->places);
    return done;
}

static stepscope_status choose_tracks(const timeline *layout, span text, bool *chosen,
                                      stepscope_error *error)
{
    while (text.size > 0) {
        span item = span_take_until(&text, '.');
        span rest = item;
        int64_t first = 0;
        bool is_number = text_to_int(span_take_until(&rest, '-'), &first);
        int64_t last = first;
        if (!is_number || (rest.size > 0 && !text_to_int(rest, &last)) || last < first ||
            last >= (int64_t)layout->tracks.count) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "'%.*s' is not first-last of this run's tracks", SPAN_PRINT(item));
        }
        memset(chosen + first, true, (size_t)(last - first + 1));
    }
    return STEPSCOPE_OK;
}

static void add_rows(range_sums *sums, table_set *out)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"host", UNIT_TEXT},
                                           {"where", UNIT_TEXT},
                                           {"count", UNIT_COUNT},
                                           {"total_us", UNIT_US},
                                           {"mean_us", UNIT_US},
                                           {"self_us", UNIT_US},
                                           {"self_percent", UNIT_PERCENT},
                                           {NULL}};
    table *rows = table_set_add(out, "events", "Events", COLUMNS);
    for (size_t i = 0; i < sums->by_name.keys.count; i++) {
        const time_total *time = group_record(&sums->by_name, i);
        span host = group_text(&sums->by_name, i, KEY_HOST);
        span place = group_text(&sums->by_name, i, KEY_PLACE);
        const time_total *all = group_of(&sums->by_place, host, place);
        table_add(rows, CELL_SPAN(group_text(&sums->by_name, i, KEY_NAME)), CELL_SPAN(host),
                  CELL_SPAN(place), CELL(time->count), CELL_US(time->total_ps),
                  CELL_US(time->total_ps / (double)time->count), CELL_US(time->self_ps),
                  CELL_PERCENT(time->self_ps, all == NULL ? 0 : all->self_ps));
    }
    table_sort(rows, "name", false);
    table_sort(rows, "total_us", true);
}

stepscope_status timeline_add_up(const timeline *layout, const timeline_range *range,
                                 table_set *out, stepscope_error *error)
{
    bool *chosen = calloc(layout->tracks.count + 1, sizeof *chosen);
    if (chosen == NULL) {
        return error_no_memory(error);
    }
    range_sums sums = {.by_name = {.record_size = sizeof(time_total)},
                       .by_place = {.record_size = sizeof(time_total)}};
    stepscope_status status = choose_tracks(layout, span_of(range->tracks), chosen, error);
    for (size_t i = 0; i < layout->tracks.count && status == STEPSCOPE_OK; i++) {
        const timeline_track *shown = &layout->tracks.items[i];
        /* Unless they are chosen, steps would repeat the events that mark them. */
        bool is_wanted = range->tracks != NULL
                             ? chosen[i]
                             : !timeline_track_is_steps(shown) && !shown->is_leftover;
        if (is_wanted && shown->line != NULL && shown->zoom.rows.count > 0 &&
            (range->host == NULL || strcmp(range->host, shown->owner->source->name) == 0)) {
            out->failed |= !add_track(&sums, shown, range);
        }
    }
    add_rows(&sums, out);
    out->failed |= !groups_release(&sums.by_name);
    out->failed |= !groups_release(&sums.by_place) || sums.place.failed || sums.name.failed;
    buffer_release(&sums.place);
    buffer_release(&sums.name);
    free(sums.kinds.items);
    free(chosen);
    return status != STEPSCOPE_OK ? status : table_set_status(out, error);
}
