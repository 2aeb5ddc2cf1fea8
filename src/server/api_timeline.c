/* The timeline's routes: its tracks, a viewport, one event, a search and a range's totals. */
#include "analysis/common/tool_arrange.h"
#include "analysis/summary/totals.h"
#include "analysis/tool.h"
#include "model/args.h"
#include "render/render.h"
#include "server/call.h"
#include "server/timeline_flows.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PIXELS = 8192, PIXELS_PER_GRAIN = 2, EVENT_FLOWS = 40, ARG_BYTES_SHOWN = 16 << 10 };
enum { RANGE_ROWS = 1000 };

static stepscope_status open_timeline(api_call *call, timeline **out, stepscope_error *error)
{
    open_run *run = NULL;
    TRY(call_run(call, "run", RUN_AS_LOADED, &run, error));
    return open_run_timeline(run, out, error);
}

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
    TRY(open_timeline(call, &layout, error));
    timeline_write_tracks(&call->json, NULL, layout);
    return STEPSCOPE_OK;
}

stepscope_status api_view(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    int64_t pixels = 1000;
    timeline_view view = {.rows = span_of(call_text(call, "rows")).data,
                          .with_flows = call_text(call, "flows") != NULL};
    TRY(open_timeline(call, &layout, error));
    TRY(read_window(call, layout, &view.window, error));
    TRY(call_number(call, "pixels", PIXELS_PER_GRAIN, MAX_PIXELS, &pixels, error));
    view.window.grain_ps =
        (view.window.end_ps - view.window.begin_ps) / (pixels / PIXELS_PER_GRAIN);
    return timeline_write_view(&call->json, NULL, layout, &view, error);
}

static bool has_event(const timeline *layout, int64_t number, int64_t index)
{
    return number < (int64_t)layout->tracks.count && layout->tracks.items[number].line != NULL &&
           index < layout->tracks.items[number].line->count;
}

static int64_t start_of(const timeline *layout, event_ref at)
{
    const timeline_track *shown = &layout->tracks.items[at.track];
    return shown->line->start_ps[at.index] + shown->owner->source->shift_ps;
}

static void write_place(json_writer *json, const timeline *layout, event_ref at)
{
    const timeline_track *shown = &layout->tracks.items[at.track];
    json_write_int(json, "track", at.track);
    json_write_int(json, "event", at.index);
    json_write_int(json, "row", zoom_track_row_of(&shown->zoom, at.index));
    json_write_int(json, "start_ps", start_of(layout, at));
    json_write_int(json, "duration_ps", shown->line->duration_ps[at.index]);
}

static void write_step(json_writer *json, const timeline_track *shown, uint32_t index)
{
    const step *one = &shown->owner->source->summary.steps.items[index];
    buffer name = {0};
    timeline_append_step_name(&name, shown, index);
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
static void write_arg(json_writer *json, const arg *given)
{
    char number[48] = "";
    if (given->type == ARG_INT) {
        snprintf(number, sizeof number, "%" PRId64, given->integer);
    } else if (given->type == ARG_UINT) {
        snprintf(number, sizeof number, "%" PRIu64, (uint64_t)given->integer);
    } else if (given->type == ARG_REAL) {
        snprintf(number, sizeof number, "%.15g", given->real);
    } else if (given->type == ARG_BYTES) {
        snprintf(number, sizeof number, "(%zu bytes)", given->text.size);
    }
    span text = {given->text.data, MIN_OF(given->text.size, ARG_BYTES_SHOWN)};
    json_begin_array(json, NULL);
    json_write_span(json, NULL, given->name);
    json_write_span(json, NULL, number[0] != '\0' ? span_of(number) : text);
    json_end_array(json);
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
    args_read(&args, trace, line, index);
    json_begin_array(json, "args");
    for (size_t i = 0; i < args.count; i++) {
        write_arg(json, &args.items[i]);
    }
    json_end_array(json);
    json->out->failed |= args.failed;
    args_release(&args);
}

stepscope_status api_event(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    int64_t number = 0;
    int64_t index = 0;
    TRY(open_timeline(call, &layout, error));
    TRY(call_number(call, "track", 0, UINT32_MAX, &number, error));
    TRY(call_number(call, "event", 0, UINT32_MAX, &index, error));
    if (!has_event(layout, number, index)) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "track %" PRId64 " has no event %" PRId64,
                         number, index);
    }
    const timeline_track *shown = &layout->tracks.items[number];
    json_writer *json = &call->json;
    json_begin_object(json, NULL);
    write_place(json, layout, (event_ref){number, index});
    (timeline_track_is_steps(shown) ? write_step : write_event)(json, shown, index);
    int64_t begin_ps = start_of(layout, (event_ref){number, index});
    int64_t length_ps = shown->line->duration_ps[index];
    json_begin_array(json, "flows");
    bool done = timeline_write_flows(
        json, layout, number,
        (zoom_window){begin_ps, begin_ps + length_ps, length_ps / EVENT_FLOWS});
    json_end_array(json);
    json_end_object(json);
    return done ? STEPSCOPE_OK : error_no_memory(error);
}

/* Matches are ordered by start, then track, then index. */
typedef struct search_place {
    int64_t time_ps;
    event_ref at;
} search_place;

typedef struct search {
    const char *text;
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

static bool search_host(search *state, const timeline *layout, const timeline_host *owner)
{
    const host_trace *trace = owner->source->trace;
    bool *matches = malloc(trace->kinds.count + 1);
    if (matches == NULL) {
        return false;
    }
    for (size_t i = 0; i < trace->kinds.count; i++) {
        const event_kind *kind = &trace->kinds.items[i];
        matches[i] = strcasestr(names_text(&trace->names, kind->name), state->text) != NULL ||
                     strcasestr(names_text(&trace->names, kind->label), state->text) != NULL;
    }
    for (uint32_t number = owner->first_track; number < owner->first_track + trace->tracks.count;
         number++) {
        const timeline_track *shown = &layout->tracks.items[number];
        for (uint32_t i = 0; shown->zoom.rows.count > 0 && i < shown->line->count; i++) {
            if (matches[shown->line->kind[i]]) {
                count_match(state,
                            (search_place){shown->line->start_ps[i] + owner->source->shift_ps,
                                           {number, i}});
            }
        }
    }
    free(matches);
    return true;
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
        write_place(json, layout,
                    state->counts[side] > 0 ? state->bounds[side][!forward].at : state->from.at);
    }
    json_end_object(json);
}

stepscope_status api_search(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    search state = {.text = span_of(call_text(call, "text")).data};
    const char *host_name = call_text(call, "host");
    int64_t number = 0;
    int64_t index = 0;
    TRY(open_timeline(call, &layout, error));
    TRY(call_number(call, "from", -TIME_LIMIT_PS, 3 * TIME_LIMIT_PS, &state.from.time_ps, error));
    TRY(call_number(call, "track", 0, UINT32_MAX, &number, error));
    TRY(call_number(call, "event", 0, UINT32_MAX, &index, error));
    state.from.at = (event_ref){number, index};
    if (call_text(call, "event") != NULL && has_event(layout, number, index)) {
        state.from.time_ps = start_of(layout, state.from.at);
    }
    for (size_t i = 0; i < layout->hosts.count; i++) {
        const timeline_host *owner = &layout->hosts.items[i];
        if (owner->source->trace != NULL &&
            (host_name == NULL || strcmp(host_name, owner->source->name) == 0) &&
            !search_host(&state, layout, owner)) {
            return error_no_memory(error);
        }
    }
    write_match(&call->json, layout, &state, call_text(call, "back") == NULL);
    return STEPSCOPE_OK;
}

/* The events tool, on what starts in the window. */
static stepscope_status add_up_range(tool_input *input, zoom_window window, table_set *out,
                                     stepscope_error *error)
{
    if (!array_reserve(&input->narrowed, input->hosts.count)) {
        return error_no_memory(error);
    }
    for (size_t i = 0; i < input->hosts.count; i++) {
        host_view *view = &input->hosts.items[i];
        host_summary *totals = &input->narrowed.items[input->narrowed.count++];
        *totals = (host_summary){0};
        view->summary = totals;
        view->window =
            (time_window){window.begin_ps - view->shift_ps, window.end_ps - view->shift_ps};
        if (view->trace != NULL && !totals_add_up(view->trace, view->window, totals)) {
            return error_no_memory(error);
        }
    }
    TRY(tool_named("events")->run(input, out, error));
    return tool_arrange(out, input->options, error);
}

stepscope_status api_range(api_call *call, stepscope_error *error)
{
    timeline *layout = NULL;
    zoom_window window;
    TRY(open_timeline(call, &layout, error));
    TRY(read_window(call, layout, &window, error));
    tool_options options = {.host = call_text(call, "host"), .limit = RANGE_ROWS};
    tool_input input;
    table_set tables = {0};
    stepscope_status status = tool_input_make(&input, layout->capture, &options, error);
    if (status == STEPSCOPE_OK) {
        status = add_up_range(&input, window, &tables, error);
    }
    json_begin_object(&call->json, NULL);
    render_set_json(&call->json, &tables);
    json_end_object(&call->json);
    table_set_release(&tables);
    tool_input_release(&input);
    return status;
}
