/* The chain of work and waits that made one step as long as it was.
 *
 * It is walked back from the step's completion. A kernel started when it did because of its launch,
 * its stream or another stream; a host went on because the device or a peer was done. */
#include "analysis/common/matching.h"
#include "analysis/ledger/replay.h"
#include "analysis/summary/steps_inferred.h"
#include "analysis/summary/steps_marked.h"
#include "analysis/summary/steps_split.h"
#include "analysis/tools/tools.h"

#include <stdlib.h>

typedef struct host_reading {
    device_timeline timeline;
    stretch_list stalls;
    bool is_read;
} host_reading;

typedef struct walk {
    const tool_input *input;
    host_reading *hosts;
    matching matches;
    table *rows;
    int64_t begin_ps; /* On the axis that the hosts share. */
    double owned_ps[OWNER_COUNT];
    /* Where it stands: at the end of a piece of work, or else on the host. */
    size_t host;
    int64_t time_ps;
    uint32_t work;
    bool failed;
} walk;

static const host_view *view_of(const walk *path)
{
    return &path->input->hosts.items[path->host];
}

static void go_to_host(walk *path, size_t host, int64_t time_ps)
{
    path->host = host;
    path->time_ps = time_ps;
    path->work = NO_INDEX;
    host_reading *reading = &path->hosts[host];
    if (reading->is_read) {
        return;
    }
    const host_trace *trace = view_of(path)->trace;
    bool *is_training = calloc(trace->tracks.count + 1, sizeof *is_training);
    host_summary steps = {0};
    reading->is_read = true;
    path->failed |= is_training == NULL || !steps_find(trace, &steps, is_training) ||
                    (steps.steps.count == 0 && !steps_infer(trace, &steps, is_training)) ||
                    !steps_find_training_threads(trace, is_training) ||
                    !device_timeline_read(&reading->timeline, trace, true, false) ||
                    !host_stalls_find(&(host_threads){trace, is_training, &(stretch_list){0}},
                                      &reading->timeline, &reading->stalls);
    host_summary_release(&steps);
    free(is_training);
}

/* Adds the piece from `start_ps` to where the walk stands, and moves there. */
static void add_piece(walk *path, int64_t start_ps, span where, uint32_t kind, time_owner owner)
{
    const host_view *view = view_of(path);
    int64_t from_ps = MAX_OF(start_ps, path->begin_ps - view->shift_ps);
    if (path->time_ps > from_ps) {
        const host_trace *trace = view->trace;
        table_add(path->rows, CELL_TEXT(view->name), CELL_SPAN(where),
                  CELL_SPAN(names_get(&trace->names,
                                      kind == NO_INDEX ? 0 : trace->kinds.items[kind].name)),
                  CELL_TEXT(owner_name(owner)), CELL_US(from_ps + view->shift_ps),
                  CELL_US(path->time_ps - from_ps));
        path->owned_ps[owner] += (double)(path->time_ps - from_ps);
    }
    path->time_ps = MIN_OF(path->time_ps, start_ps);
}

/* What a host waited for in a collective is the way on which its last peer got there. */
static bool follow_late_peer(walk *path, int64_t start_ps, span where, uint32_t kind)
{
    late_arrival late;
    if (!matching_late_at(&path->matches, path->host, start_ps + (path->time_ps - start_ps) / 2,
                          &late)) {
        return false;
    }
    int64_t arrival_ps =
        late.time_ps + path->input->hosts.items[late.host].shift_ps - view_of(path)->shift_ps;
    if (arrival_ps <= start_ps || arrival_ps >= path->time_ps) {
        return false;
    }
    add_piece(path, arrival_ps, where, kind, OWNER_COLLECTIVE);
    go_to_host(path, late.host, late.time_ps);
    const device_timeline *timeline = &path->hosts[late.host].timeline;
    uint32_t before = path->failed ? NO_INDEX : device_timeline_ended_by(timeline, late.time_ps);
    if (before != NO_INDEX && late.time_ps - timeline->work.items[before].end_ps <= HANDOVER_PS) {
        path->work = before;
    }
    return true;
}

static uint32_t earlier_on_its_stream(const device_timeline *timeline, uint32_t index)
{
    uint32_t stream = timeline->work.items[index].event.track;
    while (index-- > 0) {
        if (timeline->work.items[index].event.track == stream) {
            return index;
        }
    }
    return NO_INDEX;
}

static void walk_device(walk *path)
{
    const device_timeline *timeline = &path->hosts[path->host].timeline;
    const work_item *item = &timeline->work.items[path->work];
    const track *stream = work_track(timeline, item);
    span where = names_get(&timeline->trace->names, stream->name);
    uint32_t kind = stream->kind[item->event.index];
    add_piece(path, item->end_ps, where, NO_INDEX, OWNER_BETWEEN_KERNELS);
    if (item->owner == OWNER_COLLECTIVE && follow_late_peer(path, item->start_ps, where, kind)) {
        return;
    }
    add_piece(path, item->start_ps, where, kind, item->owner);
    uint32_t earlier = earlier_on_its_stream(timeline, path->work);
    int64_t ready_ps = item->has_launch ? item->cause_ps : item->start_ps - HANDOVER_PS / 2;
    bool was_queued = earlier != NO_INDEX && timeline->work.items[earlier].end_ps > ready_ps;
    path->work = item->waited_for != NO_INDEX ? item->waited_for : was_queued ? earlier : NO_INDEX;
    if (path->work == NO_INDEX) {
        add_piece(path, item->cause_ps, SPAN("host"), NO_INDEX, OWNER_LAUNCH);
    }
}

static void walk_host(walk *path)
{
    const host_reading *reading = &path->hosts[path->host];
    /* Without a device, the ops between the stalls are the work itself. */
    time_owner between = reading->timeline.work.count > 0 ? OWNER_LAUNCH : OWNER_KERNEL;
    size_t at = stretches_from(&reading->stalls, path->time_ps - 1);
    if (at == reading->stalls.count || reading->stalls.items[at].start_ps >= path->time_ps) {
        add_piece(path, at == 0 ? -2 * TIME_LIMIT_PS : reading->stalls.items[at - 1].end_ps,
                  SPAN("host"), NO_INDEX, between);
        return;
    }
    stretch stall = reading->stalls.items[at];
    stall.end_ps = path->time_ps;
    if (stall.owner == OWNER_COLLECTIVE &&
        follow_late_peer(path, stall.start_ps, SPAN("host"), stall.kind)) {
        return;
    }
    uint32_t awaited = replay_awaited(&reading->timeline, &stall);
    const work_item *item = awaited == NO_INDEX ? NULL : &reading->timeline.work.items[awaited];
    bool waited = item != NULL && item->end_ps > stall.start_ps && item->start_ps < path->time_ps;
    add_piece(path, waited ? item->end_ps : stall.start_ps, SPAN("host"), stall.kind, stall.owner);
    path->work = waited ? awaited : NO_INDEX;
}

static int64_t period_of(const step *one)
{
    return one->duration_ps + step_after_total_ps(one);
}

/* The counted step that is nearest to the mean, or NO_INDEX. The first and the last may hold the
 * profiler's own start or stop, so they are taken only if there is no other. */
static uint32_t typical_step(const host_summary *summary)
{
    const step *steps = summary_paced_steps(summary);
    uint32_t series = host_summary_main_series(summary);
    uint32_t first = NO_INDEX;
    uint32_t previous = NO_INDEX;
    uint32_t best = NO_INDEX;
    double mean_ps = summary->ledger.traced_ps;
    for (uint32_t i = 0; i < summary->steps.count; i++) {
        if (steps[i].series != series || !step_counts(&steps[i])) {
            continue;
        }
        if (previous != first &&
            (best == NO_INDEX || fabs((double)period_of(&steps[previous]) - mean_ps) <
                                     fabs((double)period_of(&steps[best]) - mean_ps))) {
            best = previous;
        }
        first = first == NO_INDEX ? i : first;
        previous = i;
    }
    return best == NO_INDEX ? first : best;
}

static void walk_step(walk *path, size_t host, table_set *out)
{
    const host_view *view = &path->input->hosts.items[host];
    const host_summary *summary = summary_for_split(view->summary);
    uint32_t index = typical_step(summary);
    const step *marked = &summary->steps.items[index];
    const step *paced = &summary_paced_steps(summary)[index];
    int64_t end_ps = paced->start_ps + period_of(paced);
    path->begin_ps = paced->start_ps + view->shift_ps;
    go_to_host(path, host, end_ps);
    if (!path->failed && end_ps > marked->start_ps + period_of(marked)) {
        path->work = device_timeline_ended_by(&path->hosts[host].timeline, end_ps);
    }
    while (!path->failed && path->time_ps + view_of(path)->shift_ps > path->begin_ps) {
        (path->work != NO_INDEX ? walk_device : walk_host)(path);
    }
    table_set_note(out, "This is step %lld on %s, as recorded. Choose another with --steps.",
                   (long long)paced->number, view->name);
}

static void add_owners(const walk *path, table *rows)
{
    double total_ps = 0;
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        total_ps += path->owned_ps[which];
    }
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        if (path->owned_ps[which] > 0) {
            table_add(rows, CELL_TEXT(owner_name(which)), CELL_US(path->owned_ps[which]),
                      CELL_PERCENT(path->owned_ps[which], total_ps));
        }
    }
    table_sort(rows, "total_us", true);
}

stepscope_status critical_path_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    static const table_column COLUMNS[] = {{"host", UNIT_TEXT},
                                           {"where", UNIT_TEXT},
                                           {"name", UNIT_TEXT},
                                           {"owner", UNIT_TEXT},
                                           {"start_us", UNIT_US},
                                           {"duration_us", UNIT_US},
                                           {NULL}};
    static const table_column OWNER_COLUMNS[] = {
        {"owner", UNIT_TEXT}, {"total_us", UNIT_US}, {"percent", UNIT_PERCENT}, {NULL}};
    size_t first = 0;
    while (first < input->hosts.count &&
           typical_step(summary_for_split(input->hosts.items[first].summary)) == NO_INDEX) {
        first++;
    }
    if (first == input->hosts.count) {
        out->not_measured = "The profile has steps, but none is recorded whole, with its kernels. "
                            "The verdict says what to try.";
        return STEPSCOPE_OK;
    }
    walk path = {input, calloc(input->hosts.count, sizeof *path.hosts)};
    path.rows = table_set_add(out, "path", "The longest path through a step", COLUMNS);
    path.failed =
        !matching_make(input->hosts.items, input->hosts.count, &path.matches) || path.hosts == NULL;
    if (!path.failed) {
        tool_note_unseen_device(input, out);
        walk_step(&path, first, out);
        table_sort(path.rows, "start_us", false);
        add_owners(&path, table_set_add(out, "owners", "The path's time by owner", OWNER_COLUMNS));
    }
    for (size_t i = 0; path.hosts != NULL && i < input->hosts.count; i++) {
        device_timeline_release(&path.hosts[i].timeline);
        column_release(&path.hosts[i].stalls);
    }
    free(path.hosts);
    matching_release(&path.matches);
    out->failed |= path.failed;
    return table_set_status(out, error);
}
