#include "server/timeline/timeline.h"

#include "base/parallel.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ARG_BYTES_SHOWN = 16 << 10 };

static bool list_steps(timeline_host *owner)
{
    const host_summary *summary = &owner->source->summary;
    track *steps = &owner->steps;
    size_t bytes = (summary->steps.count + 1) * sizeof(int64_t);
    steps->start_ps = storage_resize(NULL, 0, bytes);
    steps->duration_ps = storage_resize(NULL, 0, bytes);
    if (steps->start_ps == NULL || steps->duration_ps == NULL) {
        return false;
    }
    for (; steps->count < summary->steps.count; steps->count++) {
        steps->start_ps[steps->count] = summary->steps.items[steps->count].start_ps;
        steps->duration_ps[steps->count] = summary->steps.items[steps->count].duration_ps;
    }
    return true;
}

static bool add_tracks(timeline *layout, timeline_host *owner)
{
    const host_trace *trace = owner->source->trace;
    bool done =
        list_steps(owner) && array_push(&layout->tracks, (timeline_track){owner, &owner->steps});
    owner->first_track = layout->tracks.count;
    for (size_t i = 0; trace != NULL && i < trace->tracks.count && done; i++) {
        done = array_push(&layout->tracks, (timeline_track){owner, &trace->tracks.items[i]});
    }
    for (size_t i = 0; trace != NULL && i < trace->counters.count && done; i++) {
        done =
            array_push(&layout->tracks, (timeline_track){owner, NULL, &trace->counters.items[i]});
    }
    return done;
}

static bool is_leftover(const timeline_track *shown)
{
    static const char *const MARKS[] = {"PyTorch Profiler", "Record Window End", NULL};
    for (uint32_t i = 0; i < shown->line->count; i++) {
        if (!span_contains_any(event_name(shown->owner->source->trace, shown->line, i), MARKS)) {
            return false;
        }
    }
    return true;
}

static void index_track(void *context, size_t index)
{
    timeline_track *shown = &((timeline *)context)->tracks.items[index];
    if (shown->series != NULL) {
        shown->is_built = zoom_track_build_counter(shown->series, &shown->zoom);
    } else {
        shown->is_built =
            shown->line->role == TRACK_SAMPLES || zoom_track_build(shown->line, &shown->zoom);
        shown->is_leftover = !timeline_track_is_steps(shown) && is_leftover(shown);
    }
}

stepscope_status timeline_build(const profile *capture, timeline *out, stepscope_error *error)
{
    *out = (timeline){.capture = capture,
                      .flows_lock = PTHREAD_MUTEX_INITIALIZER,
                      .matches_lock = PTHREAD_MUTEX_INITIALIZER};
    bool done = array_reserve(&out->hosts, capture->hosts.count);
    for (size_t i = 0; i < capture->hosts.count && done; i++) {
        out->hosts.items[out->hosts.count++] = (timeline_host){&capture->hosts.items[i]};
        done = add_tracks(out, &out->hosts.items[i]);
    }
    parallel_for(done ? out->tracks.count : 0, index_track, out);
    for (size_t i = 0; i < out->tracks.count; i++) {
        done &= out->tracks.items[i].is_built;
    }
    return done ? STEPSCOPE_OK : error_no_memory(error);
}

void timeline_release(timeline *layout)
{
    for (size_t i = 0; i < layout->tracks.count; i++) {
        zoom_track_release(&layout->tracks.items[i].zoom);
        column_release(&layout->tracks.items[i].matches);
    }
    for (size_t i = 0; i < layout->hosts.count; i++) {
        timeline_host *owner = &layout->hosts.items[i];
        storage_free(owner->steps.start_ps);
        storage_free(owner->steps.duration_ps);
        storage_free(owner->flow_order[0]);
        storage_free(owner->flow_order[1]);
        column_release(&owner->flows);
    }
    free(layout->matches_key);
    free(layout->tracks.items);
    free(layout->hosts.items);
    *layout = (timeline){0};
}

void timeline_append_name(buffer *out, const timeline_track *shown, uint32_t index)
{
    if (!timeline_track_is_steps(shown)) {
        span name = event_name(shown->owner->source->trace, shown->line, index);
        buffer_append(out, name.data, name.size);
        return;
    }
    const host_summary *summary = &shown->owner->source->summary;
    const step *one = &summary->steps.items[index];
    buffer_printf(out, "%s %" PRId64,
                  summary_name(summary, summary->series.items[one->series].name).data, one->number);
}

void timeline_append_place(buffer *out, const timeline_track *shown, uint32_t index)
{
    if (timeline_track_is_steps(shown)) {
        buffer_append_text(out, "Steps");
        return;
    }
    const host_trace *trace = shown->owner->source->trace;
    const track *line = shown->line;
    const char *device = names_text(&trace->names, trace->processes.items[line->process].device);
    bool is_number = strspn(device, "0123456789") == strlen(device);
    buffer_printf(out, "%s%s", device[0] == '\0' ? "Host" : is_number ? "Device " : "", device);
    if (!track_is_thread(line) && !track_is_stream(line)) {
        const char *name = names_text(&trace->names, line->name);
        buffer_printf(out, ": %s", line->role == TRACK_INSTANTS ? "instants" : name);
    } else if (track_is_stream(line) &&
               event_kind_of(trace, line, index)->role == ROLE_BOOKKEEPING) {
        buffer_append_text(out, ": annotations");
    }
}

void timeline_append_arg(buffer *out, const arg *given)
{
    if (given->type == ARG_INT) {
        buffer_printf(out, "%" PRId64, given->integer);
    } else if (given->type == ARG_UINT) {
        buffer_printf(out, "%" PRIu64, (uint64_t)given->integer);
    } else if (given->type == ARG_REAL) {
        buffer_printf(out, "%.15g", given->real);
    } else if (given->type == ARG_BYTES) {
        buffer_printf(out, "(%zu bytes)", given->text.size);
    } else {
        buffer_append(out, given->text.data, MIN_OF(given->text.size, ARG_BYTES_SHOWN));
    }
}

void timeline_write_place(json_writer *json, const timeline *layout, event_ref at)
{
    const timeline_track *shown = &layout->tracks.items[at.track];
    json_write_int(json, "track", at.track);
    json_write_int(json, "event", at.index);
    json_write_int(json, "row", zoom_track_row_of(&shown->zoom, at.index));
    json_write_int(json, "start_ps", timeline_start_of(layout, at));
    json_write_int(json, "duration_ps", shown->line->duration_ps[at.index]);
}

static void absorb_everything(void *context, const zoom_box *box)
{
    *(zoom_box *)context = *box;
}

static zoom_box whole_of(const zoom_row *row)
{
    zoom_box whole = {0};
    zoom_row_query(row, (zoom_window){INT64_MIN, INT64_MAX, INT64_MAX}, absorb_everything, &whole);
    return whole;
}

static const char *kind_of(const timeline_track *shown)
{
    if (shown->series != NULL || timeline_track_is_steps(shown)) {
        return shown->series != NULL ? "counter" : "steps";
    }
    return track_is_thread(shown->line) || shown->line->role == TRACK_IDLE_THREAD ? "thread"
           : track_is_stream(shown->line)                                         ? "stream"
                                                                                  : "other";
}

/* Whether one of the host's steps starts with an event here that is as long. */
static bool runs_steps(const timeline_track *shown)
{
    const track *steps = &shown->owner->steps;
    if (steps->count == 0 || !track_is_thread(shown->line)) {
        return false;
    }
    uint32_t middle = steps->count / 2;
    uint32_t index = track_first_from(shown->line, steps->start_ps[middle]);
    return index < shown->line->count && shown->line->start_ps[index] == steps->start_ps[middle] &&
           shown->line->duration_ps[index] > 0;
}

static void write_origin(json_writer *json, const timeline_track *shown)
{
    const host_trace *trace = shown->owner->source->trace;
    bool is_counter = shown->line == NULL;
    const process *owner =
        &trace->processes.items[is_counter ? shown->series->process : shown->line->process];
    json_write_span(json, "process", names_get(&trace->names, owner->name));
    json_write_span(json, "device", names_get(&trace->names, owner->device));
    json_write_span(json, "name",
                    names_get(&trace->names, is_counter ? shown->series->name : shown->line->name));
    if (!is_counter) {
        json_write_int(json, "thread", shown->line->id);
        json_write_bool(json, "runs_steps", runs_steps(shown));
        json_write_bool(json, "is_leftover", shown->is_leftover);
    }
}

static void write_track(json_writer *json, const timeline_track *shown, size_t number)
{
    zoom_box top = whole_of(&shown->zoom.rows.items[0]);
    json_begin_object(json, NULL);
    json_write_int(json, "id", (int64_t)number);
    json_write_text(json, "host", shown->owner->source->name);
    json_write_text(json, "kind", kind_of(shown));
    json_write_int(json, "rows", (int64_t)shown->zoom.rows.count);
    json_write_int(json, "count", shown->line == NULL ? top.count : shown->line->count);
    if (!timeline_track_is_steps(shown)) {
        write_origin(json, shown);
    }
    if (shown->line == NULL) {
        json_write_double(json, "min", top.least);
        json_write_double(json, "max", top.most);
    } else {
        bool is_work = timeline_track_is_steps(shown) ||
                       event_role_of(shown->owner->source->trace, shown->line, top.largest) !=
                           ROLE_BOOKKEEPING;
        json_write_double(json, "busy_ps", is_work ? top.sum : 0);
    }
    json_end_object(json);
}

/* From the first step that counts to the last, or to when the device had done it. */
static void write_steps_extent(json_writer *json, const timeline *layout)
{
    int64_t begin_ps = INT64_MAX;
    int64_t end_ps = INT64_MIN;
    for (size_t i = 0; i < layout->hosts.count; i++) {
        const profile_host *host = layout->hosts.items[i].source;
        for (size_t at = 0; at < host->summary.steps.count; at++) {
            const step *one = &host->summary.steps.items[at];
            int64_t done_ps = step_end_ps(&summary_paced_steps(&host->summary)[at]);
            if (step_counts(one)) {
                begin_ps = MIN_OF(begin_ps, one->start_ps + host->shift_ps);
                end_ps = MAX_OF(end_ps, MAX_OF(step_end_ps(one), done_ps) + host->shift_ps);
            }
        }
    }
    if (begin_ps < end_ps) {
        json_begin_object(json, "steps_ps");
        json_write_int(json, "begin", begin_ps);
        json_write_int(json, "end", end_ps);
        json_end_object(json);
    }
}

void timeline_write_tracks(json_writer *json, const char *key, const timeline *layout)
{
    json_begin_object(json, key);
    json_write_int(json, "span_ps", layout->capture->span_ps);
    json_write_bool(json, "clocks_agree", layout->capture->clocks_agree);
    write_steps_extent(json, layout);
    json_begin_array(json, "tracks");
    for (size_t i = 0; i < layout->tracks.count; i++) {
        if (layout->tracks.items[i].zoom.rows.count > 0) {
            write_track(json, &layout->tracks.items[i], i);
        }
    }
    json_end_array(json);
    json_end_object(json);
}
