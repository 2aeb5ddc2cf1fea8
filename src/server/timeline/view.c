/* What a viewport shows. Boxes are flat runs of numbers, with times from the window's start:
 *
 *     events     start, length, count, largest event, its name, its step_part, percent busy
 *     counters   start, length, least, most, last
 *
 * During a search, a row's "matches" lists the places of the boxes that hold one.
 */
#include "analysis/summary/totals.h"
#include "base/text.h"
#include "server/timeline/flows.h"
#include "server/timeline/matches.h"

#include <stdlib.h>

enum { LABEL_BYTES = 96, MAX_ROWS = 512, GRAINS_BETWEEN_FLOWS = 12 };

/* A joined box stays narrow enough to point at, and hides no change of shade. */
enum { JOINED_GRAINS = 8, JOINED_BUSY_POINTS = 10 };

typedef struct view_writer {
    json_writer *json;
    const timeline_track *shown;
    zoom_window window; /* On the shared axis. */
    const zoom_row *row;
    bool joins;
    bool marks_matches;
    zoom_box held; /* Not yet written, since the next may join it. */
    bool held_matches;
    uint32_t box_count; /* This and the next are of the row. */
    ARRAY_OF(uint32_t) matched_boxes;
    name_table labels;
    buffer scratch;
} view_writer;

typedef struct row_range {
    int64_t track;
    int64_t first;
    int64_t last;
} row_range;

static span label_of(view_writer *writer, uint32_t index)
{
    const timeline_track *shown = writer->shown;
    writer->scratch.size = 0;
    if (timeline_track_is_steps(shown)) {
        timeline_append_name(&writer->scratch, shown, index);
        return buffer_span(&writer->scratch);
    }
    const host_trace *trace = shown->owner->source->trace;
    const event_kind *kind = event_kind_of(trace, shown->line, index);
    span label = names_get(&trace->names, kind->label != 0 ? kind->label : kind->name);
    event_ref op = launching_op(trace, shown->line, index);
    /* PyTorch's kernels have long names that all begin alike, where XLA's tell what they do. */
    if (op.track == NO_INDEX || trace->facts.framework != FRAMEWORK_PYTORCH) {
        return label;
    }
    label.size = MIN_OF(label.size, LABEL_BYTES);
    buffer_printf(&writer->scratch, "%.*s · %.*s",
                  SPAN_PRINT(event_name(trace, &trace->tracks.items[op.track], op.index)),
                  SPAN_PRINT(label));
    return buffer_span(&writer->scratch);
}

static void write_extent(const view_writer *writer, const zoom_box *box)
{
    int64_t shift_ps = writer->shown->owner->source->shift_ps;
    json_write_int(writer->json, NULL, box->begin_ps + shift_ps - writer->window.begin_ps);
    json_write_int(writer->json, NULL, box->end_ps - box->begin_ps);
}

static int64_t busy_percent(const zoom_box *box)
{
    double length_ps = (double)(box->end_ps - box->begin_ps);
    return length_ps > 0 ? (int64_t)(100 * box->sum / length_ps) : 0;
}

static void write_event_box(view_writer *writer, const zoom_box *box)
{
    const timeline_track *shown = writer->shown;
    span label = label_of(writer, box->largest);
    label.size = MIN_OF(label.size, LABEL_BYTES);
    write_extent(writer, box);
    json_write_int(writer->json, NULL, box->count);
    json_write_int(writer->json, NULL, box->largest);
    json_write_int(writer->json, NULL, names_add(&writer->labels, label));
    json_write_int(writer->json, NULL,
                   timeline_track_is_steps(shown)
                       ? PART_OTHER
                       : event_part_of(shown->owner->source->trace, shown->line, box->largest));
    json_write_int(writer->json, NULL, busy_percent(box));
}

/* Far out, a row is long runs of merged boxes that touch and would be drawn the same. */
static bool looks_like_held(const view_writer *writer, const zoom_box *box)
{
    const zoom_box *held = &writer->held;
    const uint32_t *kinds = writer->shown->line->kind;
    int64_t grain_ps = writer->window.grain_ps;
    return held->count > 1 && box->count > 1 && box->begin_ps - held->end_ps <= grain_ps / 4 &&
           (box->end_ps - held->begin_ps) / JOINED_GRAINS <= grain_ps &&
           llabs(busy_percent(box) - busy_percent(held)) <= JOINED_BUSY_POINTS &&
           (kinds == NULL || kinds[box->largest] == kinds[held->largest]);
}

static void write_held(view_writer *writer)
{
    if (writer->held.count > 0) {
        write_event_box(writer, &writer->held);
        writer->json->out->failed |=
            writer->held_matches && !array_push(&writer->matched_boxes, writer->box_count);
        writer->box_count++;
    }
    writer->held.count = 0;
}

static void take_event_box(void *context, const zoom_box *box)
{
    view_writer *writer = context;
    bool matches = writer->marks_matches && box_has_match(writer->shown, writer->row, box);
    if (!writer->joins || matches != writer->held_matches || !looks_like_held(writer, box)) {
        write_held(writer);
    }
    writer->held_matches = matches;
    zoom_box_absorb(&writer->held, box);
}

static bool is_not_later(const void *items, size_t index, const void *key)
{
    return ((const counter_sample *)items)[index].time_ps <= *(const int64_t *)key;
}

/* The last sample at or before the time, or else the first. */
static const counter_sample *sample_at(const counter *series, int64_t time_ps)
{
    size_t after =
        lower_bound(series->samples.items, series->samples.count, &time_ps, is_not_later);
    return &series->samples.items[MAX_OF(after, 1) - 1];
}

static void write_counter_box(void *context, const zoom_box *box)
{
    view_writer *writer = context;
    write_extent(writer, box);
    json_write_double(writer->json, NULL, box->least);
    json_write_double(writer->json, NULL, box->most);
    json_write_double(writer->json, NULL, sample_at(writer->shown->series, box->end_ps)->value);
}

static void write_row(view_writer *writer, int64_t track_number, int64_t row)
{
    const timeline_track *shown = writer->shown;
    zoom_window own = writer->window;
    own.begin_ps -= shown->owner->source->shift_ps;
    own.end_ps -= shown->owner->source->shift_ps;
    if (shown->series != NULL) {
        own.begin_ps = MIN_OF(own.begin_ps, sample_at(shown->series, own.begin_ps)->time_ps);
    }
    json_begin_object(writer->json, NULL);
    json_write_int(writer->json, "track", track_number);
    json_write_int(writer->json, "row", row);
    json_begin_array(writer->json, "boxes");
    writer->row = &shown->zoom.rows.items[row];
    writer->box_count = writer->matched_boxes.count = 0;
    zoom_row_query(writer->row, own, shown->series != NULL ? write_counter_box : take_event_box,
                   writer);
    write_held(writer);
    json_end_array(writer->json);
    if (writer->marks_matches) {
        json_begin_array(writer->json, "matches");
        for (size_t i = 0; i < writer->matched_boxes.count; i++) {
            json_write_int(writer->json, NULL, writer->matched_boxes.items[i]);
        }
        json_end_array(writer->json);
    }
    json_end_object(writer->json);
}

typedef ARRAY_OF(row_range) row_ranges;

static stepscope_status parse_rows(const timeline *layout, span text, row_ranges *out,
                                   stepscope_error *error)
{
    for (int64_t total = 0; text.size > 0;) {
        span item = span_take_until(&text, ',');
        span rest = item;
        row_range range;
        if (!text_to_int(span_take_until(&rest, ':'), &range.track) ||
            !text_to_int(span_take_until(&rest, '-'), &range.first) ||
            !text_to_int(rest, &range.last) || range.track < 0 ||
            range.track >= (int64_t)layout->tracks.count || range.first > range.last ||
            range.last >= (int64_t)layout->tracks.items[range.track].zoom.rows.count) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "'%.*s' is not track:first-last of this run's rows", SPAN_PRINT(item));
        }
        if ((total += range.last - range.first + 1) > MAX_ROWS) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT, "ask for at most %d rows", MAX_ROWS);
        }
        if (!array_push(out, range)) {
            return error_no_memory(error);
        }
    }
    return STEPSCOPE_OK;
}

static stepscope_status list_all_rows(const timeline *layout, row_ranges *out,
                                      stepscope_error *error)
{
    for (int64_t i = 0; i < (int64_t)layout->tracks.count; i++) {
        int64_t count = (int64_t)layout->tracks.items[i].zoom.rows.count;
        if (!array_push(out, (row_range){i, 0, count - 1})) {
            return error_no_memory(error);
        }
    }
    return STEPSCOPE_OK;
}

static bool write_ranges(json_writer *json, timeline *layout, const timeline_view *view,
                         const row_ranges *ranges)
{
    view_writer writer = {.json = json,
                          .window = view->window,
                          .joins = !view->keeps_grain,
                          .marks_matches = view->marks_matches};
    json_write_int(json, "begin_ps", view->window.begin_ps);
    json_begin_array(json, "rows");
    for (size_t i = 0; i < ranges->count; i++) {
        writer.shown = &layout->tracks.items[ranges->items[i].track];
        for (int64_t row = ranges->items[i].first; row <= ranges->items[i].last; row++) {
            write_row(&writer, ranges->items[i].track, row);
        }
    }
    json_end_array(json);
    json_begin_array(json, "names");
    for (name_id i = 0; i < names_count(&writer.labels); i++) {
        json_write_span(json, NULL, names_get(&writer.labels, i));
    }
    json_end_array(json);
    bool done = !writer.labels.failed && !writer.scratch.failed;
    names_release(&writer.labels);
    buffer_release(&writer.scratch);
    free(writer.matched_boxes.items);

    zoom_window sparse = view->window;
    sparse.grain_ps =
        MIN_OF(sparse.grain_ps, TIME_LIMIT_PS / GRAINS_BETWEEN_FLOWS) * GRAINS_BETWEEN_FLOWS;
    json_begin_array(json, "flows");
    for (size_t i = 0; i < ranges->count && view->with_flows && done; i++) {
        done = timeline_write_flows(json, layout, ranges->items[i].track, sparse);
    }
    json_end_array(json);
    return done;
}

stepscope_status timeline_write_view(json_writer *json, const char *key, timeline *layout,
                                     const timeline_view *view, stepscope_error *error)
{
    row_ranges ranges = {0};
    stepscope_status status = view->rows == NULL
                                  ? list_all_rows(layout, &ranges, error)
                                  : parse_rows(layout, span_of(view->rows), &ranges, error);
    if (status == STEPSCOPE_OK) {
        json_begin_object(json, key);
        status = write_ranges(json, layout, view, &ranges) ? STEPSCOPE_OK : error_no_memory(error);
        json_end_object(json);
    }
    free(ranges.items);
    return status;
}
