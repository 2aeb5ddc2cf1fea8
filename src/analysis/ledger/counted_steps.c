#include "analysis/ledger/counted_steps.h"

#include "analysis/ledger/queue_markers.h"
#include "model/order.h"
#include "model/pace.h"

#include <stdlib.h>

enum { LEAST_EARLIER_STEPS = 3, MOST_WARM_UP_STEPS = 2, LEAST_TRACED_STEPS = 3 };

/* A step that is this much longer than every later one warms up. */
#define WARM_UP_FACTOR 1.5

/* Tracers miss a few kernels at a capture's edges, which changes no verdict. */
#define LOST_SHARE 0.1

static void doubt(host_summary *summary, size_t index, step_doubt why)
{
    summary->steps.items[index].doubt |= why;
    if (summary->paced.count > 0) {
        summary->paced.items[index].doubt |= why;
    }
}

static double fact_ps(const host_trace *trace, const char *key)
{
    span text = host_fact(trace, NO_INDEX, key);
    double value_ps = text.size == 0 ? -1 : strtod(text.data, NULL) * (double)PS_PER_US;
    return value_ps >= 0 && value_ps < (double)TIME_LIMIT_PS ? value_ps : -1;
}

static int64_t first_op_ps(const host_trace *trace)
{
    int64_t first_ps = INT64_MAX;
    for (size_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        bool is_traced = !line->is_ours && (track_is_thread(line) || track_is_stream(line));
        for (uint32_t i = 0; is_traced && i < line->count && line->start_ps[i] < first_ps; i++) {
            event_role role = event_role_of(trace, line, i);
            if (role == ROLE_OP || role == ROLE_KERNEL || role == ROLE_LAUNCH ||
                event_kind_of(trace, line, i)->is_step) {
                first_ps = line->start_ps[i];
            }
        }
    }
    return first_ps;
}

static int64_t part_ps(const step *one, step_part part)
{
    return one->part_ps[part] + one->after_ps[part];
}

static int64_t pauses_ps(const step *one)
{
    return part_ps(one, PART_CHECKPOINT) + part_ps(one, PART_COMPILE);
}

/* The last step before the tracer holds its start, and so is no measure. */
static void take_steps_before_the_tracer(const host_trace *trace, host_summary *summary)
{
    int64_t first_ps = first_op_ps(trace);
    size_t count = first_ps == INT64_MAX ? 0 : summary_first_step_from(summary, first_ps);
    while (count > 0 && step_end_ps(&summary->steps.items[count - 1]) > first_ps) {
        count--;
    }
    uint32_t series = host_summary_main_series(summary);
    earlier_steps sum = {0};
    for (size_t i = 0; i + 1 < count; i++) {
        const step *one = &summary->steps.items[i];
        if (one->cut == 0 && one->series == series) {
            sum.count++;
            sum.step_ps += (double)(one->duration_ps + step_after_total_ps(one));
            sum.input_ps += (double)part_ps(one, PART_INPUT);
            sum.pauses_ps += (double)pauses_ps(one);
        }
    }
    if (sum.count < LEAST_EARLIER_STEPS) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        doubt(summary, i, STEP_BEFORE_THE_TRACER);
    }
    double steps = (double)sum.count;
    summary->ledger.earlier =
        (earlier_steps){sum.count, sum.step_ps / steps,
                        sum.input_ps > 0 ? sum.input_ps / steps : -1, sum.pauses_ps / steps};
}

void steps_find_earlier(const host_trace *trace, host_summary *summary)
{
    earlier_steps stated = {(uint64_t)(MAX_OF(fact_ps(trace, FACT_EARLIER_STEPS), 0) / PS_PER_US),
                            fact_ps(trace, FACT_EARLIER_STEP_US),
                            fact_ps(trace, FACT_EARLIER_INPUT_US),
                            MAX_OF(fact_ps(trace, FACT_EARLIER_PAUSES_US), 0)};
    if (stated.count > 0 && stated.step_ps > stated.pauses_ps) {
        summary->ledger.earlier = stated;
    } else {
        take_steps_before_the_tracer(trace, summary);
    }
}

typedef enum launch_sort { NOT_ASKED, NO_LAUNCH, KERNEL_LAUNCH, GRAPH_LAUNCH } launch_sort;

typedef struct launch_count {
    uint32_t all;
    uint32_t lost;
    uint32_t lost_graphs;
} launch_count;

typedef struct counting {
    const device_timeline *timeline;
    host_summary *summary;
    uint8_t *sort_of_kind;
    launch_count *by_step; /* One more than the steps: the first is for what comes before them. */
} counting;

static launch_sort sort_at(counting *work, const track *line, uint32_t index)
{
    if (index == NO_INDEX || (line->marks[index] & MARK_LAUNCH) == 0) {
        return NO_LAUNCH;
    }
    uint8_t *sort = &work->sort_of_kind[line->kind[index]];
    if (*sort == NOT_ASKED) {
        span name = event_name(work->timeline->trace, line, index);
        *sort = span_contains(name, "GraphLaunch")                               ? GRAPH_LAUNCH
                : span_contains(name, "Launch") && span_contains(name, "Kernel") ? KERNEL_LAUNCH
                                                                                 : NO_LAUNCH;
    }
    return *sort;
}

static bool count_launches(counting *work, uint32_t track_index)
{
    const device_timeline *timeline = work->timeline;
    const track *line = &timeline->trace->tracks.items[track_index];
    uint32_t first = 0;
    while (first < line->count && sort_at(work, line, first) == NO_LAUNCH) {
        first++;
    }
    bool *has_work = first == line->count ? NULL : calloc(line->count, sizeof *has_work);
    for (size_t i = 0; has_work != NULL && i < timeline->work.count; i++) {
        const work_item *item = &timeline->work.items[i];
        if (item->has_launch && work_launch(timeline, item).track == track_index) {
            /* A runtime's call may hold the driver's, and either may have the id. */
            uint32_t launch = work_launch(timeline, item).index;
            has_work[launch] = true;
            has_work[line->parent[launch] == NO_INDEX ? launch : line->parent[launch]] = true;
        }
    }
    for (uint32_t i = first; has_work != NULL && i < line->count; i++) {
        launch_sort sort = sort_at(work, line, i);
        if (sort != NO_LAUNCH && sort_at(work, line, line->parent[i]) == NO_LAUNCH) {
            launch_count *count =
                &work->by_step[summary_first_step_from(work->summary, line->start_ps[i] + 1)];
            count->all++;
            count->lost += !has_work[i];
            count->lost_graphs += !has_work[i] && sort == GRAPH_LAUNCH;
        }
    }
    bool done = has_work != NULL || first == line->count;
    free(has_work);
    return done;
}

static bool doubt_and_warn(const counting *work, bool *has_launches)
{
    host_summary *summary = work->summary;
    launch_count sum = {0};
    size_t step_count = 0;
    for (size_t i = 0; i <= summary->steps.count; i++) {
        launch_count count = work->by_step[i];
        sum = (launch_count){sum.all + count.all, sum.lost + count.lost,
                             sum.lost_graphs + count.lost_graphs};
        if (i > 0 && (count.lost_graphs > 0 || count.lost > LOST_SHARE * count.all)) {
            doubt(summary, i - 1, STEP_LOST_WORK);
            step_count += summary->steps.items[i - 1].cut == 0;
        }
    }
    *has_launches = sum.all > 0;
    if (step_count == 0 && sum.lost <= LOST_SHARE * sum.all) {
        return true;
    }
    name_id warning = names_format(
        &summary->names, "%u of %u launches have no kernel%s, so %s", sum.lost, sum.all,
        sum.lost_graphs > 0 ? " (tracers often miss those of CUDA graphs)" : "",
        !work->timeline->has_kernels ? "the GPU was not recorded"
        : step_count > 0             ? "the steps that hold them are left out of the verdict"
                                     : "the device's times are too low");
    return column_push(&summary->warnings, warning);
}

bool steps_find_lost_work(const device_timeline *timeline, host_summary *summary,
                          bool *has_launches)
{
    const host_trace *trace = timeline->trace;
    counting work = {timeline, summary, calloc(trace->kinds.count + 1, 1)};
    bool may_have_launches = false;
    for (size_t i = 0; i < trace->kinds.count; i++) {
        may_have_launches |=
            span_contains(names_get(&trace->names, trace->kinds.items[i].name), "Launch");
    }
    work.by_step = calloc(may_have_launches ? summary->steps.count + 1 : 1, sizeof *work.by_step);
    bool done = work.sort_of_kind != NULL && work.by_step != NULL;
    for (uint32_t i = 0; i < trace->tracks.count && done && may_have_launches; i++) {
        done = !track_is_thread(&trace->tracks.items[i]) || count_launches(&work, i);
    }
    done = done && (!may_have_launches || doubt_and_warn(&work, has_launches));
    free(work.sort_of_kind);
    free(work.by_step);
    return done;
}

bool steps_lack_kernels(const host_threads *threads)
{
    const host_trace *trace = threads->trace;
    int64_t from_ps = 0;
    int64_t until_ps = 0;
    if (!kernels_whole_between(trace, &from_ps, &until_ps)) {
        return false;
    }
    size_t all = 0;
    size_t traced = 0;
    for (size_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; threads->is_training[index] && i < line->count; i++) {
            if ((line->marks[i] & (MARK_STEP | MARK_CUT)) == MARK_STEP) {
                all++;
                traced += line->start_ps[i] >= from_ps &&
                          queue_step_done_ps(trace, event_end_ps(line, i)) <= until_ps;
            }
        }
    }
    return traced < LEAST_TRACED_STEPS && 2 * traced < all;
}

void steps_doubt_untraced(const device_timeline *timeline, host_summary *summary)
{
    for (size_t i = 0; i < summary->paced.count; i++) {
        const step *one = &summary->paced.items[i];
        if (one->start_ps < timeline->whole_from_ps - HANDOVER_PS ||
            step_end_ps(one) + step_after_total_ps(one) > timeline->whole_until_ps + HANDOVER_PS) {
            doubt(summary, i, STEP_NOT_TRACED);
        }
    }
}

/* A checkpoint is no warm-up, and neither is evaluation, which is a step of its own. */
static int64_t training_ps(const step *one)
{
    return one->duration_ps + step_after_total_ps(one) - part_ps(one, PART_CHECKPOINT);
}

/* A tracer starts with an empty queue, so the first step shows waits that later ones hide. */
static bool fills_the_queue(const host_summary *summary, uint32_t first, uint32_t second)
{
    if (summary->paced.count == 0) {
        return false;
    }
    const step *paced = summary->paced.items;
    return paced[first].start_ps == summary->steps.items[first].start_ps &&
           paced[second].start_ps - summary->steps.items[second].start_ps >
               training_ps(&paced[second]) / 20;
}

static void doubt_warm_up(host_summary *summary, const uint32_t *counted, size_t count)
{
    const step *steps = summary_paced_steps(summary);
    int64_t longest_ps = 0;
    for (size_t i = MOST_WARM_UP_STEPS; i < count; i++) {
        longest_ps = MAX_OF(longest_ps, training_ps(&steps[counted[i]]));
    }
    bool has_two =
        count > 2 * MOST_WARM_UP_STEPS + 1 &&
        (double)MIN_OF(training_ps(&steps[counted[0]]), training_ps(&steps[counted[1]])) >
            WARM_UP_FACTOR * (double)longest_ps;
    longest_ps = MAX_OF(longest_ps, training_ps(&steps[counted[1]]));
    if (has_two) {
        doubt(summary, counted[1], STEP_WARMS_UP);
    }
    if (has_two || (double)training_ps(&steps[counted[0]]) > WARM_UP_FACTOR * (double)longest_ps) {
        doubt(summary, counted[0], STEP_WARMS_UP);
    } else if (fills_the_queue(summary, counted[0], counted[1])) {
        doubt(summary, counted[0], STEP_FILLS_THE_QUEUE);
    }
}

/* What follows the last step is unknown. That matters if most steps have something after them,
 * unless the step is a long one already. */
static void doubt_open_end(host_summary *summary, const uint32_t *counted, size_t count)
{
    const step *steps = summary_paced_steps(summary);
    const step *last = &steps[counted[count - 1]];
    size_t with_gap = 0;
    size_t longer = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        const step *one = &steps[counted[i]];
        with_gap += step_after_total_ps(one) > one->duration_ps / 100;
        longer += one->duration_ps + step_after_total_ps(one) > last->duration_ps;
    }
    if (counted[count - 1] + 1 == summary->steps.count && 2 * with_gap >= count && longer > 0) {
        doubt(summary, counted[count - 1], STEP_OPEN_ENDED);
    }
}

bool steps_doubt_the_ends(host_summary *summary)
{
    enum { STEPS_TO_SPARE_ONE = 4 };
    uint32_t *counted = storage_resize(NULL, 0, summary->steps.count * sizeof *counted);
    uint32_t series = host_summary_main_series(summary);
    size_t count = 0;
    for (uint32_t i = 0; counted != NULL && i < summary->steps.count; i++) {
        if (summary->steps.items[i].series == series && step_counts(&summary->steps.items[i])) {
            counted[count++] = i;
        }
    }
    if (count >= STEPS_TO_SPARE_ONE) {
        doubt_warm_up(summary, counted, count);
    }
    size_t first = 0;
    while (first < count && !step_counts(&summary->steps.items[counted[first]])) {
        first++;
    }
    if (count - first >= STEPS_TO_SPARE_ONE) {
        doubt_open_end(summary, counted + first, count - first);
    }
    bool done = counted != NULL;
    storage_free(counted);
    return done;
}

bool steps_list_periods(const host_summary *summary, const step *steps, stretch_list *out)
{
    uint32_t series = host_summary_main_series(summary);
    stretch *open = NULL;
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &steps[i];
        int64_t end_ps = step_end_ps(one) + step_after_total_ps(one);
        if (one->series != series) {
            bool lies_between = open != NULL && one->cut == 0 && one->start_ps >= open->end_ps;
            if (lies_between) {
                open->end_ps = end_ps;
            }
            continue;
        }
        if (open != NULL) {
            open->end_ps = MIN_OF(open->end_ps, one->start_ps);
        }
        if (step_counts(one) && !column_push(out, (stretch){one->start_ps, end_ps})) {
            return false;
        }
        open = step_counts(one) ? &out->items[out->count - 1] : NULL;
    }
    return true;
}
