#include "model/host_builder.h"

#include "base/parallel.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_WARNINGS = 100 };

static uint32_t index_if(host_builder *builder, bool pushed, size_t count)
{
    builder->failed |= !pushed;
    return pushed ? (uint32_t)(count - 1) : NO_INDEX;
}

uint32_t host_add_process(host_builder *builder, int64_t id, span name)
{
    host *events = builder->events;
    process added = {.id = id,
                     .name = names_add(&events->names, name),
                     .source = (uint32_t)events->sources.count - 1};
    bool pushed = column_push(&events->processes, added);
    return index_if(builder, pushed, events->processes.count);
}

uint32_t host_add_track(host_builder *builder, uint32_t process_index, int64_t id, track_role role)
{
    host *events = builder->events;
    bool pushed =
        process_index != NO_INDEX &&
        array_push(&events->tracks, (track){.id = id, .process = process_index, .role = role});
    return index_if(builder, pushed, events->tracks.count);
}

uint32_t host_add_kind(host_builder *builder, event_kind kind)
{
    bool pushed = column_push(&builder->events->kinds, kind);
    return index_if(builder, pushed, builder->events->kinds.count);
}

void host_add_sample(host_builder *builder, uint32_t process_index, name_id name,
                     counter_sample sample)
{
    host *events = builder->events;
    uint64_t key = id_pair(process_index, name);
    uint32_t index = id_map_get(&builder->counter_by_name, key);
    if (index == NO_INDEX) {
        index = (uint32_t)events->counters.count;
        if (!array_push(&events->counters, (counter){.name = name, .process = process_index}) ||
            !id_map_put(&builder->counter_by_name, key, index)) {
            builder->failed = true;
            return;
        }
    }
    builder->failed |= !column_push(&events->counters.items[index].samples, sample);
}

void host_add_fact(host_builder *builder, uint32_t process_index, span key, span value)
{
    host *events = builder->events;
    fact added = {process_index, names_add(&events->names, key), names_add(&events->names, value)};
    builder->failed |= !column_push(&events->environment, added);
}

void host_warn(host_builder *builder, const char *format, ...)
{
    host *events = builder->events;
    char text[1024] = "further warnings are left out";
    if (events->warnings.count > MAX_WARNINGS) {
        return;
    }
    if (events->warnings.count < MAX_WARNINGS) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
    }
    name_id warning = names_format(&events->names, "%s: %s", builder->file_name, text);
    builder->failed |= !column_push(&events->warnings, warning);
}

void host_set_aside(host_builder *builder, uint64_t count)
{
    if (count > 0) {
        builder->events->facts.set_aside_count += count;
        host_warn_of_loss(builder, "%" PRIu64 " %s set aside: the start or end is unset or absurd",
                          count, count == 1 ? "event was" : "events were");
    }
}

int64_t host_adopt_origin(host_builder *builder, int64_t origin_unix_ns)
{
    host_facts *facts = &builder->events->facts;
    if (facts->origin_unix_ns == 0) {
        facts->origin_unix_ns = origin_unix_ns;
    }
    __int128 shift_ps = ((__int128)origin_unix_ns - facts->origin_unix_ns) * PS_PER_NS;
    if (origin_unix_ns == 0 || shift_ps <= -TIME_LIMIT_PS / 2 || shift_ps >= TIME_LIMIT_PS / 2) {
        return 0;
    }
    return (int64_t)shift_ps;
}

void load_progress_add(load_progress *progress, uint64_t bytes)
{
    if (progress != NULL) {
        progress->done_bytes += bytes;
        if (progress->changed != NULL) {
            progress->changed(progress);
        }
    }
}

static bool resize(void *items_address, size_t count, size_t wanted, size_t item_size)
{
    size_t capacity = 0;
    return column_grow(items_address, count, &capacity, wanted, item_size);
}

bool track_reserve(track *line, size_t wanted)
{
    wanted = MIN_OF(wanted, NO_INDEX - 1);
    if (wanted <= line->capacity) {
        return line->count < line->capacity || wanted == 0;
    }
    bool done = resize(&line->start_ps, line->count, wanted, sizeof *line->start_ps) &&
                resize(&line->duration_ps, line->count, wanted, sizeof *line->duration_ps) &&
                resize(&line->args, line->count, wanted, sizeof *line->args) &&
                resize(&line->kind, line->count, wanted, sizeof *line->kind) &&
                resize(&line->marks, line->count, wanted, sizeof *line->marks);
    line->capacity = done ? wanted : line->capacity;
    return done;
}

static bool event_before(const void *context, uint32_t left, uint32_t right)
{
    const track *line = context;
    return line->start_ps[left] != line->start_ps[right]
               ? line->start_ps[left] < line->start_ps[right]
               : line->duration_ps[left] > line->duration_ps[right];
}

static inline void permute(void *items, size_t item_size, const uint32_t *order, size_t count,
                           char *scratch)
{
    for (size_t i = 0; i < count; i++) {
        memcpy(scratch + i * item_size, (char *)items + order[i] * item_size, item_size);
    }
    memcpy(items, scratch, count * item_size);
}

static bool sort_track(track *line)
{
    uint32_t *order = order_by(line->count, event_before, line);
    char *scratch = storage_resize(NULL, 0, line->count * sizeof(int64_t));
    bool done = order != NULL && scratch != NULL;
    if (done) {
        permute(line->start_ps, sizeof *line->start_ps, order, line->count, scratch);
        permute(line->duration_ps, sizeof *line->duration_ps, order, line->count, scratch);
        permute(line->args, sizeof *line->args, order, line->count, scratch);
        permute(line->kind, sizeof *line->kind, order, line->count, scratch);
        permute(line->marks, sizeof *line->marks, order, line->count, scratch);
    }
    storage_free(order);
    storage_free(scratch);
    return done;
}

/* False if the events are out of order. The chain of parents is the stack of open events: one
 * that does not contain this event is passed over for good, so the cost is linear. */
static bool nest(track *line)
{
    line->parent[0] = NO_INDEX;
    for (uint32_t i = 1; i < line->count; i++) {
        if (event_before(line, i, i - 1)) {
            return false;
        }
        int64_t end_ps = event_end_ps(line, i);
        uint32_t parent = i - 1;
        while (parent != NO_INDEX && event_end_ps(line, parent) < end_ps) {
            parent = line->parent[parent];
        }
        line->parent[i] = parent;
    }
    return true;
}

typedef struct finishing {
    host *events;
    atomic_bool failed;
} finishing;

static void finish_track(void *context, size_t index)
{
    finishing *work = context;
    track *line = &work->events->tracks.items[index];
    if (line->count == 0) {
        return;
    }
    line->parent = storage_resize(NULL, 0, line->count * sizeof *line->parent);
    if (line->parent == NULL || !(nest(line) || (sort_track(line) && nest(line)))) {
        work->failed = true;
    }
}

static bool sample_before(const void *context, uint32_t left, uint32_t right)
{
    const counter_sample *samples = context;
    return samples[left].time_ps < samples[right].time_ps;
}

static bool sort_samples(counter *series)
{
    size_t count = series->samples.count;
    uint32_t *order = order_by(count, sample_before, series->samples.items);
    char *scratch = storage_resize(NULL, 0, count * sizeof(counter_sample));
    bool done = order != NULL && scratch != NULL;
    if (done) {
        permute(series->samples.items, sizeof(counter_sample), order, count, scratch);
    }
    storage_free(order);
    storage_free(scratch);
    return done;
}

static event_ref locate(const host *events, const launch_point *point)
{
    const track *line = &events->tracks.items[point->track];
    uint32_t first = track_first_from(line, point->start_ps);
    /* Bounded, so that a file with one start for all its events stays cheap. */
    for (uint32_t i = first; i < line->count && i - first < 256; i++) {
        if (line->args[i] == point->args) {
            return (event_ref){point->track, i};
        }
    }
    return (event_ref){NO_INDEX, 0};
}

static bool link_work(host *events, const launch_point *work, const launch_point *launch)
{
    track *line = &events->tracks.items[work->track];
    event_ref target = locate(events, work);
    if (target.track == NO_INDEX) {
        return true;
    }
    if (line->launch == NULL) {
        line->launch = storage_resize(NULL, 0, line->count * sizeof *line->launch);
        if (line->launch == NULL) {
            return false;
        }
        memset(line->launch, 0xff, line->count * sizeof *line->launch);
    }
    line->launch[target.index] = locate(events, launch);
    return true;
}

static bool link_launches(host *events, const launch_points *points)
{
    id_map launches = {0};
    bool done = true;
    for (size_t i = 0; i < points->count && done; i++) {
        if (track_is_thread(&events->tracks.items[points->items[i].track])) {
            done = id_map_put(&launches, points->items[i].correlation, (uint32_t)i);
        }
    }
    for (size_t i = 0; i < points->count && done; i++) {
        const launch_point *work = &points->items[i];
        uint32_t launch = track_is_stream(&events->tracks.items[work->track])
                              ? id_map_get(&launches, work->correlation)
                              : NO_INDEX;
        done = launch == NO_INDEX || link_work(events, work, &points->items[launch]);
    }
    id_map_release(&launches);
    return done;
}

static void measure(host *events)
{
    int64_t begin_ps = INT64_MAX;
    int64_t end_ps = INT64_MIN;
    for (size_t i = 0; i < events->tracks.count; i++) {
        const track *line = &events->tracks.items[i];
        if (line->count == 0) {
            continue;
        }
        /* Whatever ends last contains the last event. */
        uint32_t outermost = line->count - 1;
        while (line->parent[outermost] != NO_INDEX) {
            outermost = line->parent[outermost];
        }
        begin_ps = MIN_OF(begin_ps, line->start_ps[0]);
        end_ps = MAX_OF(end_ps, event_end_ps(line, outermost));
        events->facts.event_count += track_is_counted(line) ? line->count : 0;
    }
    for (size_t i = 0; i < events->counters.count; i++) {
        const counter *series = &events->counters.items[i];
        begin_ps = MIN_OF(begin_ps, series->samples.items[0].time_ps);
        end_ps = MAX_OF(end_ps, series->samples.items[series->samples.count - 1].time_ps);
    }
    events->facts.begin_ps = begin_ps <= end_ps ? begin_ps : 0;
    events->facts.end_ps = begin_ps <= end_ps ? end_ps : 0;
}

stepscope_status host_builder_finish(host_builder *builder, stepscope_error *error)
{
    host *events = builder->events;
    finishing work = {events, builder->failed || events->names.failed};
    if (!work.failed) {
        parallel_for(events->tracks.count, finish_track, &work);
    }
    for (size_t i = 0; i < events->counters.count && !work.failed; i++) {
        work.failed = !sort_samples(&events->counters.items[i]);
    }
    if (work.failed || !link_launches(events, &builder->launches)) {
        return error_no_memory(error);
    }
    measure(events);
    id_map_release(&events->names.by_hash);
    return STEPSCOPE_OK;
}

void host_builder_release(host_builder *builder)
{
    column_release(&builder->launches);
    id_map_release(&builder->counter_by_name);
}
