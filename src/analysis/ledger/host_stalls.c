#include "analysis/ledger/host_stalls.h"

#include "analysis/ledger/sampled_waits.h"
#include "model/order.h"

#include <stdlib.h>

/* The work between two waits for the device that are this close runs against an empty queue, so it
 * belongs to them. */
#define SYNC_REACH_PS PS_PER_MS

/* A framework's own machinery is seldom quiet for longer, unless it waits. */
#define QUIET_RUNTIME_PS (5 * PS_PER_MS)

/* Between its passes a framework frees graphs and prepares the optimizer, and records neither. So a
 * short gap beside many launches is part of dispatching them. */
#define QUIET_DISPATCH_PS (2 * PS_PER_MS)
enum { MANY_LAUNCHES = 8 };

#define LONG_CALL_PS (100 * PS_PER_US)

static const time_owner RANKING[] = {
    OWNER_TRACER,     OWNER_COLLECTOR,  OWNER_CHECKPOINT, OWNER_COMPILE, OWNER_INPUT,
    OWNER_COLLECTIVE, OWNER_ALLOCATOR,  OWNER_TRANSFER,   OWNER_SYNC,    OWNER_LAUNCH,
    OWNER_SCRIPT,     OWNER_UNRECORDED, OWNER_NONE};

typedef struct searching {
    const host_threads *threads;
    const device_timeline *timeline; /* NULL on a CPU. */
    const host_trace *trace;
    stretch_list *out;
    stretch_list beside; /* Collectives on other threads. */
    uint8_t *owner_of_kind;
    bool *feeds;         /* For each track. */
    bool is_dispatching; /* Around the time that is being searched. */
    bool failed;
} searching;

#define HAS(name, ...) span_contains_any(name, (const char *const[]){__VA_ARGS__, NULL})

static time_owner owner_of_name(span name, const event_kind *kind)
{
    bool is_driver_call =
        kind->role == ROLE_LAUNCH || span_starts_with(name, "cu") || span_starts_with(name, "hip");
    if (is_driver_call && HAS(name, "Synchronize")) {
        return OWNER_SYNC;
    }
    if (is_driver_call && HAS(name, "Malloc", "Free", "HostAlloc", "MemAlloc", "MemCreate",
                              "MemMap", "MemUnmap", "MemRelease", "MemSetAccess")) {
        return OWNER_ALLOCATOR;
    }
    if (span_is(name, "aten::item") || span_is(name, "aten::_local_scalar_dense") ||
        span_is(name, "np.asarray(jax.Array)") ||
        HAS(name, "BlockUntilReady", "BlockHostUntil", "TFE_TensorHandleResolve")) {
        return OWNER_SYNC;
    }
    if (span_is(name, PYTHON_GC_SCOPE)) {
        return OWNER_COLLECTOR;
    }
    return span_is(name, "Activity Buffer Request") || span_is(name, "Buffer Flush") ? OWNER_TRACER
           : kind->role == ROLE_LAUNCH                                               ? OWNER_LAUNCH
                                                                                     : OWNER_NONE;
}

static time_owner owner_of_event(searching *work, const track *line, uint32_t index)
{
    static const time_owner OF_PART[PART_COUNT] = {[PART_INPUT] = OWNER_INPUT,
                                                   [PART_COMMUNICATION] = OWNER_COLLECTIVE,
                                                   [PART_COMPILE] = OWNER_COMPILE,
                                                   [PART_CHECKPOINT] = OWNER_CHECKPOINT};
    const event_kind *kind = event_kind_of(work->trace, line, index);
    time_owner of_part = OF_PART[event_part_of(work->trace, line, index)];
    if (of_part != OWNER_NONE && kind->role != ROLE_BOOKKEEPING) {
        return (line->marks[index] & MARK_STEP) != 0 ? OWNER_NONE : of_part;
    }
    uint8_t *known = &work->owner_of_kind[line->kind[index]];
    if (*known == 0) {
        *known = 1 + owner_of_name(names_get(&work->trace->names, kind->name), kind);
    }
    return *known - 1;
}

static void add(searching *work, stretch_list *list, const track *line, uint32_t index,
                time_owner owner)
{
    work->failed |= !column_push(list, (stretch){line->start_ps[index], event_end_ps(line, index),
                                                 line->kind[index], owner});
}

static bool saw_work_end(const searching *work, const track *line, uint32_t index)
{
    uint32_t ended = device_timeline_ended_by(work->timeline, event_end_ps(line, index));
    return ended != NO_INDEX && work->timeline->work.items[ended].end_ps > line->start_ps[index];
}

static bool has_child(const track *line, uint32_t index)
{
    return index + 1 < line->count && line->parent[index + 1] == index;
}

/* An optimizer calls item() on tensors of the CPU, which waits for nothing. */
static bool is_a_stall(const searching *work, const track *line, uint32_t index, time_owner owner)
{
    if (owner == OWNER_LAUNCH) {
        return line->duration_ps[index] >= LONG_CALL_PS && saw_work_end(work, line, index);
    }
    if (owner != OWNER_SYNC || event_role_of(work->trace, line, index) != ROLE_OP) {
        return owner != OWNER_NONE;
    }
    uint32_t inner = index;
    while (has_child(line, inner)) {
        inner++;
    }
    return event_role_of(work->trace, line, inner) == ROLE_LAUNCH;
}

static void search_thread(searching *work, const track *line, bool feeds)
{
    for (uint32_t i = 0; i < line->count && !work->failed; i++) {
        time_owner owner = owner_of_event(work, line, i);
        if (owner == OWNER_NONE) {
            continue;
        }
        bool holds_all = owner == OWNER_COLLECTOR || owner == OWNER_TRACER ||
                         event_kind_of(work->trace, line, i)->blocks_step;
        if ((feeds || holds_all) && is_a_stall(work, line, i, owner)) {
            add(work, work->out, line, i, owner);
        } else if (owner == OWNER_COLLECTIVE) {
            add(work, &work->beside, line, i, owner);
        }
    }
}

bool work_shows_a_wait(const device_timeline *timeline, const work_item *item)
{
    return timeline->is_of_our_tracer && item->owner == OWNER_TRANSFER &&
           item->end_ps - item->start_ps < LONG_CALL_PS &&
           span_contains(event_name(timeline->trace, work_track(timeline, item), item->event.index),
                         "DtoH");
}

/* A call that copies says by its work whether it moves data or only waits. */
static void search_copies(searching *work)
{
    for (size_t i = 0; i < work->timeline->work.count; i++) {
        const work_item *item = &work->timeline->work.items[i];
        if (work_shows_a_wait(work->timeline, item)) {
            uint32_t kind = work_track(work->timeline, item)->kind[item->event.index];
            work->failed |=
                !column_push(work->out, (stretch){item->start_ps, item->end_ps + LONG_CALL_PS, kind,
                                                  OWNER_SYNC});
        }
        if (item->owner != OWNER_TRANSFER || !item->has_launch) {
            continue;
        }
        event_ref launch = work_launch(work->timeline, item);
        const track *line = &work->trace->tracks.items[launch.track];
        bool is_long = item->end_ps - item->start_ps >= LONG_CALL_PS;
        if (work->feeds[launch.track] &&
            (is_long || item->end_ps <= event_end_ps(line, launch.index))) {
            add(work, work->out, line, launch.index, is_long ? OWNER_TRANSFER : OWNER_SYNC);
        }
    }
}

/* Gives a stretch in which nothing starts or ends to the training thread's innermost event. On a
 * CPU, the framework's own machinery may be at work that it does not record as ops. */
static stretch stall_of_quiet(const searching *work, int64_t start_ps, int64_t end_ps)
{
    const host_trace *trace = work->trace;
    stretch found = {start_ps, end_ps, NO_INDEX, OWNER_UNRECORDED};
    int64_t shortest_ps = INT64_MAX;
    bool is_on_cpu = work->timeline == NULL || work->timeline->work.count == 0;
    bool is_runtime = false;
    bool is_the_models = false;
    for (size_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        uint32_t at = work->threads->is_training[index]
                          ? track_event_at(line, start_ps + (end_ps - start_ps) / 2)
                          : NO_INDEX;
        for (; at != NO_INDEX; at = line->parent[at]) {
            const event_kind *kind = event_kind_of(trace, line, at);
            if (kind->is_step || (line->marks[at] & MARK_STEP) != 0) {
                break;
            }
            if (kind->role != ROLE_BOOKKEEPING && line->duration_ps[at] < shortest_ps) {
                shortest_ps = line->duration_ps[at];
                found = (stretch){start_ps, end_ps, line->kind[at], OWNER_SCRIPT};
            }
            is_runtime |= kind->role == ROLE_RUNTIME || kind->role == ROLE_LAUNCH ||
                          (is_on_cpu && kind->role == ROLE_OP);
            is_the_models |= kind->role == ROLE_SCOPE && kind->part == PART_COMPUTE;
        }
    }
    bool is_dispatch = work->is_dispatching && found.owner == OWNER_UNRECORDED &&
                       end_ps - start_ps < QUIET_DISPATCH_PS;
    if (is_dispatch || (is_runtime && is_on_cpu) ||
        ((is_runtime || is_the_models) && end_ps - start_ps < QUIET_RUNTIME_PS)) {
        found.owner = OWNER_NONE;
    }
    return found;
}

static void add_quiet(searching *work, int64_t start_ps, int64_t end_ps)
{
    stretch quiet = stall_of_quiet(work, start_ps, end_ps);
    work->failed |= quiet.owner != OWNER_NONE && !column_push(work->out, quiet);
    for (size_t i = stretches_from(&work->beside, start_ps);
         i < work->beside.count && work->beside.items[i].start_ps < end_ps; i++) {
        stretch wait = work->beside.items[i];
        wait.start_ps = MAX_OF(wait.start_ps, start_ps);
        wait.end_ps = MIN_OF(wait.end_ps, end_ps);
        work->failed |= !column_push(work->out, wait);
    }
}

typedef ARRAY_OF(int64_t) time_list;

static bool is_earlier(const void *context, uint32_t left, uint32_t right)
{
    return ((const int64_t *)context)[left] < ((const int64_t *)context)[right];
}

/* The starts and ends of the events in that time. A Python tracer's frames say nothing of ops. */
static void list_edges(searching *work, const track *line, int64_t start_ps, int64_t end_ps,
                       time_list *edges)
{
    for (uint32_t at = track_event_at(line, start_ps); at != NO_INDEX; at = line->parent[at]) {
        work->failed |=
            event_end_ps(line, at) < end_ps && !column_push(edges, event_end_ps(line, at));
    }
    for (uint32_t i = track_first_from(line, start_ps);
         i < line->count && line->start_ps[i] < end_ps; i++) {
        if (event_role_of(work->trace, line, i) != ROLE_PYTHON) {
            work->failed |= !column_push(edges, line->start_ps[i]) ||
                            !column_push(edges, MIN_OF(event_end_ps(line, i), end_ps));
        }
    }
}

static void search_between_launches(searching *work, int64_t start_ps, int64_t end_ps,
                                    time_list *edges)
{
    edges->count = 0;
    work->failed |= !column_push(edges, start_ps) || !column_push(edges, end_ps);
    for (size_t i = 0; i < work->trace->tracks.count; i++) {
        if (work->feeds[i]) {
            list_edges(work, &work->trace->tracks.items[i], start_ps, end_ps, edges);
        }
    }
    uint32_t *order = work->failed ? NULL : order_by(edges->count, is_earlier, edges->items);
    work->failed |= order == NULL;
    for (size_t i = 1; i < edges->count && !work->failed; i++) {
        if (edges->items[order[i]] - edges->items[order[i - 1]] >= QUIET_PS) {
            add_quiet(work, edges->items[order[i - 1]], edges->items[order[i]]);
        }
    }
    storage_free(order);
}

static void search_quiet(searching *work)
{
    const device_timeline *timeline = work->timeline;
    time_list edges = {0};
    int64_t last_ps = work->trace->facts.begin_ps;
    for (size_t i = 0; i <= timeline->work.count && !work->failed; i++) {
        int64_t next_ps =
            i < timeline->work.count ? timeline->work.items[i].cause_ps : work->trace->facts.end_ps;
        if (next_ps - last_ps >= QUIET_PS) {
            const work_item *items = timeline->work.items;
            work->is_dispatching =
                (i > MANY_LAUNCHES &&
                 last_ps - items[i - 1 - MANY_LAUNCHES].cause_ps < QUIET_DISPATCH_PS) ||
                (i + MANY_LAUNCHES < timeline->work.count &&
                 items[i + MANY_LAUNCHES].cause_ps - next_ps < QUIET_DISPATCH_PS);
            search_between_launches(work, last_ps, next_ps, &edges);
        }
        /* Without launches, the host is known to launch nothing only while the device is idle. */
        last_ps =
            timeline->is_of_our_tracer && i < timeline->work.count ? timeline->done_ps[i] : next_ps;
    }
    column_release(&edges);
}

static void join_close_syncs(searching *work)
{
    stretch *last = NULL;
    for (size_t i = 0; i < work->out->count; i++) {
        stretch *next = &work->out->items[i];
        if (last != NULL && next->owner == OWNER_SYNC &&
            next->start_ps - last->end_ps <= SYNC_REACH_PS) {
            /* Not the earlier one's end, which is when its wait was over. */
            next->start_ps = last->end_ps;
        }
        last = next->owner == OWNER_SYNC ? next : NULL;
    }
}

static void find_feeding_threads(searching *work)
{
    for (size_t i = 0; i < work->timeline->work.count; i++) {
        const work_item *item = &work->timeline->work.items[i];
        if (item->has_launch && event_role_of(work->trace, work_track(work->timeline, item),
                                              item->event.index) == ROLE_KERNEL) {
            work->feeds[work_launch(work->timeline, item).track] = true;
        }
    }
}

static void search(searching *work)
{
    find_feeding_threads(work);
    for (size_t i = 0; i < work->trace->tracks.count; i++) {
        if (track_is_thread(&work->trace->tracks.items[i])) {
            search_thread(work, &work->trace->tracks.items[i], work->feeds[i]);
        }
    }
    search_copies(work);
    work->failed |= !stretches_flatten(&work->beside, RANKING);
    search_quiet(work);
    work->failed |= !stretches_flatten(work->out, RANKING);
    if (work->threads->sampled->count > 0) {
        work->failed |= !sampled_waits_add(work->threads->sampled, work->timeline, work->out) ||
                        !stretches_flatten(work->out, RANKING);
    }
    join_close_syncs(work);
}

static bool searching_begin(searching *work)
{
    const host_trace *trace = work->trace;
    work->owner_of_kind = calloc(trace->kinds.count + 1, sizeof *work->owner_of_kind);
    work->feeds = calloc(trace->tracks.count + 1, sizeof *work->feeds);
    work->failed = work->owner_of_kind == NULL || work->feeds == NULL;
    if (!work->failed) {
        memcpy(work->feeds, work->threads->is_training, trace->tracks.count);
    }
    return !work->failed;
}

static bool searching_end(searching *work)
{
    free(work->owner_of_kind);
    free(work->feeds);
    column_release(&work->beside);
    return !work->failed;
}

bool host_stalls_find(const host_threads *threads, const device_timeline *timeline,
                      stretch_list *out)
{
    searching work = {threads, timeline, threads->trace, out};
    if (searching_begin(&work)) {
        search(&work);
    }
    return searching_end(&work);
}

static bool is_named_like_logging(span name)
{
    return span_is(name, "log") || span_starts_with(name, "log_") ||
           HAS(name, "logging", "logger", "metrics", "plot", "report", "wandb", "tensorboard");
}

/* Events that are the script's own by their name alone. */
static void search_by_name(searching *work, bool has_ops)
{
    const host_trace *trace = work->trace;
    bool has_any = false;
    for (size_t i = 0; i < trace->kinds.count; i++) {
        const event_kind *kind = &trace->kinds.items[i];
        span name = names_get(&trace->names, kind->name);
        bool is_logging = !has_ops && kind->role == ROLE_SCOPE && kind->part == PART_OTHER &&
                          is_named_like_logging(name);
        work->owner_of_kind[i] = span_is(name, PYTHON_GC_SCOPE) ? OWNER_COLLECTOR
                                 : is_logging                   ? OWNER_SCRIPT
                                                                : OWNER_NONE;
        has_any |= work->owner_of_kind[i] != OWNER_NONE;
    }
    for (size_t index = 0; has_any && index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        bool is_training = work->feeds[index];
        for (uint32_t i = 0; (is_training || line->is_ours) && i < line->count; i++) {
            time_owner found = work->owner_of_kind[line->kind[i]];
            if (found == OWNER_COLLECTOR || (found == OWNER_SCRIPT && is_training &&
                                             (line->marks[i] & (MARK_STEP | MARK_PART)) == 0)) {
                add(work, work->out, line, i, found);
            }
        }
    }
}

bool host_stalls_find_on_cpu(const host_threads *threads, const stretch_list *idle, bool has_ops,
                             stretch_list *out)
{
    searching work = {threads, NULL, threads->trace, out};
    time_list edges = {0};
    if (searching_begin(&work)) {
        search_by_name(&work, has_ops);
        for (size_t i = 0; has_ops && i < idle->count; i++) {
            search_between_launches(&work, idle->items[i].start_ps, idle->items[i].end_ps, &edges);
        }
        work.failed |= !stretches_flatten(out, RANKING);
    }
    column_release(&edges);
    return searching_end(&work);
}
