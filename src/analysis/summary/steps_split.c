#include "analysis/summary/steps_split.h"

#include "analysis/summary/activity.h"
#include "model/order.h"

typedef enum edge_kind { EDGE_START, EDGE_END, EDGE_NEXT_START } edge_kind;

typedef struct edge {
    int64_t time_ps;
    uint32_t step;
    uint16_t kind;
    bool has_saved_split;
} edge;

typedef struct splitting {
    host_summary *out;
    ARRAY_OF(edge) edges;
    uint32_t *order;
    size_t next;
    int64_t next_ps;
    step_part parts[ACTIVITY_COUNT];
    uint32_t collectives; /* The activities that are one. */
    uint32_t seen;
    int64_t total_ps[PART_COUNT];
    int64_t collective_ps;
    stretch_list *idle;
    int64_t worked_until_ps;
    bool failed;
} splitting;

static void read_off(const splitting *work, const edge *at)
{
    step *one = &work->out->steps.items[at->step];
    int64_t in_step = at->has_saved_split ? 0 : at->kind == EDGE_START ? -1 : at->kind == EDGE_END;
    int64_t in_gap = at->kind == EDGE_END ? -1 : at->kind == EDGE_NEXT_START;
    for (size_t part = 0; part < PART_IDLE; part++) {
        one->part_ps[part] += in_step * work->total_ps[part];
        one->after_ps[part] += in_gap * work->total_ps[part];
    }
    one->collective_ps += (in_step + in_gap) * work->collective_ps;
    /* For now this is the length of the gap. */
    one->after_ps[PART_IDLE] += in_gap * at->time_ps;
}

static void add_time(splitting *work, uint32_t active, int64_t duration_ps)
{
    work->total_ps[work->parts[31 - __builtin_clz(active)]] += duration_ps;
    work->collective_ps += (active & work->collectives) != 0 ? duration_ps : 0;
}

static void note_work(splitting *work, int64_t begin_ps, int64_t end_ps)
{
    if (begin_ps - work->worked_until_ps >= QUIET_PS) {
        work->failed |= !column_push(work->idle, (stretch){work->worked_until_ps, begin_ps});
    }
    work->worked_until_ps = end_ps;
}

static void visit(void *context, activity_stretch next)
{
    splitting *work = context;
    if (next.active >= ACTIVITY_BIT(ACTIVITY_BACKGROUND_COMMUNICATION)) {
        note_work(work, next.begin_ps, next.end_ps);
    }
    work->seen |= next.active;
    while (work->next_ps < next.end_ps) {
        if (work->next_ps > next.begin_ps) {
            add_time(work, next.active, work->next_ps - next.begin_ps);
            next.begin_ps = work->next_ps;
        }
        read_off(work, &work->edges.items[work->order[work->next++]]);
        work->next_ps = work->next < work->edges.count
                            ? work->edges.items[work->order[work->next]].time_ps
                            : INT64_MAX;
    }
    add_time(work, next.active, next.end_ps - next.begin_ps);
}

static int64_t sum_before_idle(const int64_t *part_ps)
{
    int64_t sum_ps = 0;
    for (size_t part = 0; part < PART_IDLE; part++) {
        sum_ps += part_ps[part];
    }
    return sum_ps;
}

/* When the first step after `index` starts, once that one has ended; else when it ends. */
static int64_t next_start(const host_summary *out, size_t index)
{
    const step *steps = out->steps.items;
    int64_t end_ps = steps[index].start_ps + steps[index].duration_ps;
    size_t next = index + 1;
    if (next < out->steps.count && steps[next].start_ps < end_ps) {
        /* Times are rounded in a file, so a step may seem to end just after the next begins. */
        if (end_ps - steps[next].start_ps <= steps[index].duration_ps / 100) {
            return end_ps;
        }
        next = summary_first_step_from(out, end_ps);
    }
    return next < out->steps.count ? steps[next].start_ps : end_ps;
}

static bool edge_before(const void *context, uint32_t left, uint32_t right)
{
    const edge *edges = context;
    return edges[left].time_ps < edges[right].time_ps;
}

static bool list_edges(splitting *work)
{
    host_summary *out = work->out;
    if (out->steps.count > NO_INDEX / 4) {
        return false;
    }
    for (uint32_t i = 0; i < out->steps.count; i++) {
        step *one = &out->steps.items[i];
        int64_t end_ps = one->start_ps + one->duration_ps;
        int64_t times_ps[] = {one->start_ps, end_ps, next_start(out, i)};
        bool is_saved = sum_before_idle(one->part_ps) > 0;
        for (size_t kind = 0; kind < ARRAY_COUNT(times_ps); kind++) {
            if (!column_push(&work->edges, (edge){times_ps[kind], i, kind, is_saved})) {
                return false;
            }
        }
        one->collective_ps = one->part_ps[PART_COMMUNICATION];
        for (size_t part = 0; part < PART_OTHER; part++) {
            out->measured_parts |= one->part_ps[part] > 0 ? 1U << part : 0;
        }
    }
    work->order = order_by(work->edges.count, edge_before, work->edges.items);
    work->next_ps = work->order == NULL || work->edges.count == 0
                        ? INT64_MAX
                        : work->edges.items[work->order[0]].time_ps;
    return work->order != NULL;
}

/* With a device, compute is the device's. The host's ops, while it waits, are overhead. */
static void choose_parts(splitting *work, bool has_device)
{
    static const step_part PARTS[ACTIVITY_COUNT] = {
        [ACTIVITY_NONE] = PART_IDLE,
        [ACTIVITY_UNKNOWN] = PART_OTHER,
        [ACTIVITY_DEVICE_COPY] = PART_OTHER,
        [ACTIVITY_COMPUTE_SCOPE] = PART_OTHER,
        [ACTIVITY_BACKGROUND_COMMUNICATION] = PART_COMMUNICATION,
        [ACTIVITY_COMPUTE] = PART_COMPUTE,
        [ACTIVITY_COMMUNICATION] = PART_COMMUNICATION,
        [ACTIVITY_INPUT] = PART_INPUT,
        [ACTIVITY_COMPILE] = PART_COMPILE,
        [ACTIVITY_CHECKPOINT] = PART_CHECKPOINT,
        [ACTIVITY_DEVICE_INPUT] = PART_INPUT,
        [ACTIVITY_DEVICE_COMMUNICATION] = PART_COMMUNICATION,
        [ACTIVITY_DEVICE_COMPUTE] = PART_COMPUTE,
    };
    memcpy(work->parts, PARTS, sizeof PARTS);
    work->parts[ACTIVITY_COMPUTE] = has_device ? PART_OTHER : PART_COMPUTE;
    work->parts[ACTIVITY_COMPUTE_SCOPE] = work->parts[ACTIVITY_COMPUTE];
    work->collectives = ACTIVITY_BIT(ACTIVITY_DEVICE_COMMUNICATION) |
                        ACTIVITY_BIT(ACTIVITY_COMMUNICATION) |
                        ACTIVITY_BIT(ACTIVITY_BACKGROUND_COMMUNICATION);
}

/* A thread has a track from each profiler that watched it, under the same id or as "python".
 * Among our own tracks, every Python thread has that name. */
static bool is_training_thread(const host_trace *trace, const id_map *step_threads,
                               const track *line)
{
    span name = names_get(&trace->names, line->name);
    bool is_ours =
        line->id >= SCOPES_LINE_ID_BASE && line->id <= SCOPES_LINE_ID_BASE + STACKS_THREAD_ID_MASK;
    return line->role == TRACK_THREAD &&
           (id_map_get(step_threads, (uint64_t)line->id) != NO_INDEX ||
            (!is_ours && (span_is(name, "python") || span_is(name, "python3"))));
}

bool steps_find_training_threads(const host_trace *trace, bool *runs_steps)
{
    id_map step_threads = {0};
    bool done = true;
    for (size_t i = 0; i < trace->tracks.count && done; i++) {
        const track *line = &trace->tracks.items[i];
        if (runs_steps[i] && line->role == TRACK_THREAD && line->id != 0) {
            done = id_map_put(&step_threads, (uint64_t)line->id, 0);
        }
    }
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
        runs_steps[i] = track_is_thread(line) &&
                        (runs_steps[i] || is_training_thread(trace, &step_threads, line));
    }
    id_map_release(&step_threads);
    return done;
}

/* Leaves out the tracks on which nothing starts from `from_ps` on. */
static void add_tracks(activity_sweep *sweep, const bool *is_training, int64_t from_ps,
                       bool *has_device)
{
    const host_trace *trace = sweep->trace;
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
        if (track_first_from(line, from_ps) == line->count) {
            continue;
        }
        if (track_is_thread(line) || track_is_stream(line)) {
            activity_sweep_add(sweep, line, is_training[i]);
        }
        *has_device |= line->role == TRACK_STREAM;
    }
}

/* What is left is idle, unless nothing here records compute: then it is merely unknown. */
static void add_remainders(host_summary *out)
{
    step_part rest = (out->measured_parts & 1U << PART_COMPUTE) != 0 ? PART_IDLE : PART_OTHER;
    for (size_t i = 0; i < out->steps.count; i++) {
        step *one = &out->steps.items[i];
        int64_t gap_ps = one->after_ps[PART_IDLE];
        one->after_ps[PART_IDLE] = 0;
        one->after_ps[rest] += gap_ps - sum_before_idle(one->after_ps);
        one->part_ps[rest] += one->duration_ps - sum_before_idle(one->part_ps);
    }
}

bool steps_split(const host_trace *trace, const bool *is_training, bool after_ops,
                 host_summary *out, stretch_list *idle)
{
    if (out->steps.count == 0) {
        return true;
    }
    splitting work = {.out = out, .idle = idle, .worked_until_ps = trace->facts.begin_ps};
    activity_sweep sweep = {.trace = trace, .failed = !list_edges(&work)};
    bool has_device = false;
    add_tracks(&sweep, is_training, after_ops ? out->steps.items[0].start_ps : INT64_MIN,
               &has_device);
    sweep.has_ops = host_has_ops(trace) && !after_ops;
    choose_parts(&work, has_device);
    bool done = activity_sweep_run(&sweep, visit, &work);
    note_work(&work, trace->facts.end_ps, trace->facts.end_ps);
    done &= !work.failed;
    while (done && work.next < work.edges.count) {
        read_off(&work, &work.edges.items[work.order[work.next++]]);
    }
    for (activity which = 0; which < ACTIVITY_COUNT; which++) {
        bool counts = (work.seen & ACTIVITY_BIT(which)) != 0 && work.parts[which] < PART_OTHER;
        out->measured_parts |= counts ? 1U << work.parts[which] : 0;
    }
    if (done) {
        add_remainders(out);
    }
    storage_free(work.order);
    column_release(&work.edges);
    return done;
}
