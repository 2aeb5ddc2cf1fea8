/* The timeline's routes: its tracks, a viewport, one event, its neighbours and a range's totals. */
#include "analysis/summary/totals.h"
#include "base/text.h"
#include "render/render.h"
#include "server/timeline/flows.h"
#include "server/timeline/range.h"
#include "server/timeline_call.h"

enum { MAX_PIXELS = 8192, PIXELS_PER_GRAIN = 2, EVENT_FLOWS = 40, RANGE_ROWS = 1000 };

static stepscope_status read_window(api_call *call, const timeline *layout, zoom_window *out,
                                    stepscope_error *error)
{
    *out = (zoom_window){0, layout->capture->span_ps, 0};
    TRY(call_number(call, "begin", -TIME_LIMIT_PS, 2 * TIME_LIMIT_PS, &out->begin_ps, error));
    TRY(call_number(call, "end", out->begin_ps, 3 * TIME_LIMIT_PS, &out->end_ps, error));
    out->end_ps = MAX_OF(out->end_ps, out->begin_ps);
    return STEPSCOPE_OK;
}

stepscope_status api_tracks(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    TRY(call_timeline(call, &layout, error));
    timeline_write_tracks(&call->json, NULL, layout);
    return STEPSCOPE_OK;
}

stepscope_status api_view(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    int64_t pixels = 1000;
    timeline_view view = {.rows = span_of(call_text(call, "rows")).data,
                          .with_flows = call_text(call, "flows") != NULL};
    TRY(call_timeline(call, &layout, error));
    TRY(read_window(call, layout, &view.window, error));
    TRY(call_number(call, "pixels", PIXELS_PER_GRAIN, MAX_PIXELS, &pixels, error));
    view.window.grain_ps =
        (view.window.end_ps - view.window.begin_ps) / (pixels / PIXELS_PER_GRAIN);
    match_query query;
    TRY(call_match_query(call, &query, error));
    view.marks_matches = query.key != NULL;
    if (view.marks_matches) {
        TRY(timeline_hold_matches(layout, &query, error));
    }
    stepscope_status status = timeline_write_view(&call->json, NULL, layout, &view, error);
    if (view.marks_matches) {
        timeline_drop_matches(layout);
    }
    return status;
}

static void write_step(json_writer *json, const timeline_track *shown, uint32_t index)
{
    const step *one = &shown->owner->source->summary.steps.items[index];
    buffer name = {0};
    timeline_append_name(&name, shown, index);
    json->out->failed |= name.failed;
    json_write_span(json, "name", buffer_span(&name));
    buffer_release(&name);
    json_write_bool(json, "cut", one->cut != 0);
    if (!summary_step_has_ops(&shown->owner->source->summary, one)) {
        return;
    }
    json_begin_object(json, "parts_ps");
    for (step_part part = 0; part < PART_COUNT; part++) {
        json_write_int(json, step_part_name(part), one->part_ps[part]);
    }
    json_end_object(json);
}

/* Always as text, since a page's numbers cannot hold 64 bits. */
static void write_args(json_writer *json, const arg_list *args)
{
    buffer value = {0};
    json_begin_array(json, "args");
    for (size_t i = 0; i < args->count; i++) {
        value.size = 0;
        timeline_append_arg(&value, &args->items[i]);
        json_begin_array(json, NULL);
        json_write_span(json, NULL, args->items[i].name);
        json_write_span(json, NULL, buffer_span(&value));
        json_end_array(json);
    }
    json_end_array(json);
    json->out->failed |= value.failed;
    buffer_release(&value);
}

static void write_op(json_writer *json, const timeline_track *shown, uint32_t index, arg_list *args)
{
    const host_trace *trace = shown->owner->source->trace;
    event_role role = event_role_of(trace, shown->line, index);
    if (role != ROLE_KERNEL && role != ROLE_COPY) {
        return;
    }
    span name = op_of_device_work(trace, shown->line, index, args).name;
    event_ref op = launching_op(trace, shown->line, index);
    if (span_equal(name, event_name(trace, shown->line, index))) {
        return;
    }
    json_begin_object(json, "op");
    json_write_span(json, "name", name);
    if (op.track != NO_INDEX) {
        json_write_int(json, "track", shown->owner->first_track + op.track);
        json_write_int(json, "event", op.index);
    }
    json_end_object(json);
}

static void write_event(json_writer *json, const timeline_track *shown, uint32_t index)
{
    const host_trace *trace = shown->owner->source->trace;
    const track *line = shown->line;
    json_write_span(json, "name", event_name(trace, line, index));
    json_write_span(json, "category",
                    names_get(&trace->names, event_kind_of(trace, line, index)->category));
    json_write_text(json, "part", step_part_name(event_part_of(trace, line, index)));
    json_write_bool(json, "cut", (line->marks[index] & MARK_CUT) != 0);
    if (line->parent[index] != NO_INDEX) {
        json_begin_object(json, "parent");
        json_write_int(json, "event", line->parent[index]);
        json_write_span(json, "name", event_name(trace, line, line->parent[index]));
        json_end_object(json);
    }
    arg_list args = {0};
    write_op(json, shown, index, &args);
    args_read(&args, trace, line, index);
    write_args(json, &args);
    json->out->failed |= args.failed;
    args_release(&args);
}

stepscope_status api_event(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    event_ref at;
    TRY(call_timeline(call, &layout, error));
    TRY(call_event(call, layout, &at, error));
    const timeline_track *shown = &layout->tracks.items[at.track];
    json_writer *json = &call->json;
    json_begin_object(json, NULL);
    timeline_write_place(json, layout, at);
    (timeline_track_is_steps(shown) ? write_step : write_event)(json, shown, at.index);
    int64_t begin_ps = timeline_start_of(layout, at);
    int64_t length_ps = shown->line->duration_ps[at.index];
    /* An arrow at its very end is the next event's. */
    zoom_window own = {begin_ps, begin_ps + MAX_OF(length_ps - 1, 0), length_ps / EVENT_FLOWS};
    json_begin_array(json, "flows");
    bool done = timeline_write_flows(json, layout, at.track, own);
    json_end_array(json);
    json_end_object(json);
    return done ? STEPSCOPE_OK : error_no_memory(error);
}

/* The event of a row that is nearest to a time, of those in the window; or NO_INDEX. */
static uint32_t nearest_in_row(const zoom_row *row, zoom_window window, int64_t time_ps)
{
    size_t after = zoom_row_first_from(row, time_ps + 1);
    uint32_t best = NO_INDEX;
    int64_t least_ps = INT64_MAX;
    for (size_t at = MAX_OF(after, 1) - 1; at <= after && at < row->count; at++) {
        int64_t start_ps = row->line->start_ps[row->events[at]];
        int64_t end_ps = event_end_ps(row->line, row->events[at]);
        int64_t distance_ps = MAX_OF(start_ps - time_ps, time_ps - end_ps);
        if (distance_ps < least_ps && end_ps >= window.begin_ps && start_ps <= window.end_ps) {
            best = row->events[at];
            least_ps = distance_ps;
        }
    }
    return best;
}

/* In the first of `rows`, a list of track:row, that has any event in the window. */
static stepscope_status find_nearest(api_call *call, const timeline *layout, event_ref *out,
                                     stepscope_error *error)
{
    zoom_window window;
    int64_t time_ps = 0;
    TRY(read_window(call, layout, &window, error));
    TRY(call_number(call, "time", -TIME_LIMIT_PS, 3 * TIME_LIMIT_PS, &time_ps, error));
    for (span rest = span_of(call_text(call, "rows")); rest.size > 0 && out->index == NO_INDEX;) {
        span item = span_take_until(&rest, ',');
        span second = item;
        int64_t number = 0;
        int64_t row = 0;
        if (!text_to_int(span_take_until(&second, ':'), &number) || !text_to_int(second, &row) ||
            (uint64_t)number >= layout->tracks.count || layout->tracks.items[number].line == NULL ||
            (uint64_t)row >= layout->tracks.items[number].zoom.rows.count) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "'%.*s' is not track:row of this run's events", SPAN_PRINT(item));
        }
        const timeline_track *shown = &layout->tracks.items[number];
        int64_t shift_ps = shown->owner->source->shift_ps;
        zoom_window own = {window.begin_ps - shift_ps, window.end_ps - shift_ps};
        *out = (event_ref){number,
                           nearest_in_row(&shown->zoom.rows.items[row], own, time_ps - shift_ps)};
    }
    return STEPSCOPE_OK;
}

/* The event after `event` in its row, or with `back` the one before. */
static stepscope_status find_next(api_call *call, const timeline *layout, event_ref *out,
                                  stepscope_error *error)
{
    TRY(call_event(call, layout, out, error));
    const zoom_track *zoom = &layout->tracks.items[out->track].zoom;
    const zoom_row *row = &zoom->rows.items[zoom_track_row_of(zoom, out->index)];
    size_t at = zoom_row_first_from(row, row->line->start_ps[out->index]);
    at = call_text(call, "back") == NULL ? at + 1 : at > 0 ? at - 1 : row->count;
    out->index = at < row->count ? row->events[at] : NO_INDEX;
    return STEPSCOPE_OK;
}

stepscope_status api_neighbour(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    event_ref found = {0, NO_INDEX};
    TRY(call_timeline(call, &layout, error));
    TRY((call_text(call, "rows") != NULL ? find_nearest : find_next)(call, layout, &found, error));
    json_begin_object(&call->json, NULL);
    if (found.index != NO_INDEX) {
        timeline_write_place(&call->json, layout, found);
    }
    json_end_object(&call->json);
    return STEPSCOPE_OK;
}

stepscope_status api_range(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    zoom_window window;
    TRY(call_timeline(call, &layout, error));
    TRY(read_window(call, layout, &window, error));
    timeline_range range = {window.begin_ps, window.end_ps, call_text(call, "host"),
                            call_text(call, "tracks")};
    table_set tables = {0};
    stepscope_status status = timeline_add_up(layout, &range, &tables, error);
    if (status == STEPSCOPE_OK) {
        table_keep_first(tables.tables.items[0], RANGE_ROWS);
        json_begin_object(&call->json, NULL);
        render_set_json(&call->json, &tables);
        json_end_object(&call->json);
    }
    table_set_release(&tables);
    return status;
}
