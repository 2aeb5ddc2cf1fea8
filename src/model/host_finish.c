/* Puts a filled host in order: sorts and nests its tracks, and links device work to its launches.
 */
#include "base/parallel.h"
#include "model/host_builder.h"
#include "model/order.h"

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

static bool is_communication_scope(const event_kind *kind)
{
    return kind->role == ROLE_SCOPE && kind->part == PART_COMMUNICATION;
}

static bool may_have_passes(const host_trace *trace)
{
    bool compiles = false;
    bool communicates = false;
    for (size_t i = 0; i < trace->kinds.count; i++) {
        compiles |= trace->kinds.items[i].part == PART_COMPILE;
        communicates |= is_communication_scope(&trace->kinds.items[i]);
    }
    return compiles && communicates;
}

/* A compiler names its passes after what they rewrite, as "all-reduce-simplifier". */
static void mark_passes(const host_trace *trace, track *line)
{
    int64_t compiled_ps = INT64_MIN;
    for (uint32_t i = 0; i < line->count; i++) {
        const event_kind *kind = event_kind_of(trace, line, i);
        if (kind->part == PART_COMPILE && kind->role == ROLE_RUNTIME) {
            compiled_ps = MAX_OF(compiled_ps, event_end_ps(line, i));
        } else if (is_communication_scope(kind) && event_end_ps(line, i) <= compiled_ps &&
                   (line->marks[i] & (MARK_PART | MARK_XLA_OP)) == 0) {
            line->marks[i] |= PART_COMPILE + 1;
        }
    }
}

typedef struct finishing {
    host_trace *trace;
    atomic_bool failed;
    bool may_have_passes;
} finishing;

static void finish_track(void *context, size_t index)
{
    finishing *work = context;
    track *line = &work->trace->tracks.items[index];
    if (line->count == 0) {
        return;
    }
    line->parent = storage_resize(NULL, 0, line->count * sizeof *line->parent);
    if (line->parent == NULL || !(nest(line) || (sort_track(line) && nest(line)))) {
        work->failed = true;
    } else if (work->may_have_passes) {
        mark_passes(work->trace, line);
    }
}

static bool sample_before(const void *context, uint32_t left, uint32_t right)
{
    const counter_sample *samples = context;
    return samples[left].time_ps < samples[right].time_ps;
}

static bool fact_before(const void *context, uint32_t left, uint32_t right)
{
    const fact *facts = context;
    return facts[left].process < facts[right].process;
}

static inline bool sort_items(void *items, size_t count, size_t item_size, order_before before)
{
    if (count < 2) {
        return true;
    }
    uint32_t *order = order_by(count, before, items);
    char *scratch = storage_resize(NULL, 0, count * item_size);
    bool done = order != NULL && scratch != NULL;
    if (done) {
        permute(items, item_size, order, count, scratch);
    }
    storage_free(order);
    storage_free(scratch);
    return done;
}

#define sort_column(column, before)                                                                \
    sort_items((column)->items, (column)->count, sizeof *(column)->items, before)

static event_ref locate(const host_trace *trace, const launch_point *point)
{
    const track *line = &trace->tracks.items[point->track];
    if (point->index < line->count && line->args[point->index] == point->args &&
        line->start_ps[point->index] == point->start_ps) {
        return (event_ref){point->track, point->index};
    }
    uint32_t first = track_first_from(line, point->start_ps);
    /* Bounded, so that a file with one start for all its events stays cheap. */
    for (uint32_t i = first; i < line->count && i - first < 256; i++) {
        if (line->args[i] == point->args) {
            return (event_ref){point->track, i};
        }
    }
    return (event_ref){NO_INDEX, 0};
}

static bool link_work(host_trace *trace, const launch_point *work, const launch_point *launch)
{
    track *line = &trace->tracks.items[work->track];
    event_ref target = locate(trace, work);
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
    line->launch[target.index] = locate(trace, launch);
    return true;
}

static bool link_launches(host_trace *trace, const launch_points *points)
{
    id_map launches = {0};
    bool done = true;
    for (size_t i = 0; i < points->count && done; i++) {
        if (track_is_thread(&trace->tracks.items[points->items[i].track])) {
            done = id_map_put(&launches, points->items[i].correlation, (uint32_t)i);
        }
    }
    for (size_t i = 0; i < points->count && done; i++) {
        const launch_point *work = &points->items[i];
        uint32_t launch = track_is_stream(&trace->tracks.items[work->track])
                              ? id_map_get(&launches, work->correlation)
                              : NO_INDEX;
        done = launch == NO_INDEX || link_work(trace, work, &points->items[launch]);
    }
    id_map_release(&launches);
    return done;
}

static void measure(host_trace *trace)
{
    int64_t begin_ps = INT64_MAX;
    int64_t end_ps = INT64_MIN;
    trace->facts.event_count = 0;
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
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
        trace->facts.event_count += track_is_counted(line) ? line->count : 0;
    }
    for (size_t i = 0; i < trace->counters.count; i++) {
        const counter *series = &trace->counters.items[i];
        begin_ps = MIN_OF(begin_ps, series->samples.items[0].time_ps);
        end_ps = MAX_OF(end_ps, series->samples.items[series->samples.count - 1].time_ps);
    }
    trace->facts.begin_ps = begin_ps <= end_ps ? begin_ps : 0;
    trace->facts.end_ps = begin_ps <= end_ps ? end_ps : 0;
}

stepscope_status host_builder_finish(host_builder *builder, stepscope_error *error)
{
    host_trace *trace = builder->trace;
    finishing work = {trace, builder->failed || trace->names.failed, may_have_passes(trace)};
    if (!work.failed) {
        parallel_for(trace->tracks.count, finish_track, &work);
    }
    for (size_t i = 0; i < trace->counters.count && !work.failed; i++) {
        work.failed = !sort_column(&trace->counters.items[i].samples, sample_before);
    }
    if (work.failed || !sort_column(&trace->environment, fact_before) ||
        !link_launches(trace, &builder->launches)) {
        return error_no_memory(error);
    }
    measure(trace);
    id_map_release(&trace->names.by_hash);
    return STEPSCOPE_OK;
}

void host_builder_nest_again(host_builder *builder)
{
    host_trace *trace = builder->trace;
    for (size_t i = 0; i < trace->tracks.count; i++) {
        if (trace->tracks.items[i].count > 0) {
            (void)nest(&trace->tracks.items[i]);
        }
    }
    measure(trace);
}
