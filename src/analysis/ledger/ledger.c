#include "analysis/ledger/ledger.h"

#include "analysis/ledger/counted_steps.h"
#include "analysis/ledger/kernel_traits.h"
#include "analysis/ledger/owners.h"
#include "analysis/ledger/prediction.h"
#include "analysis/ledger/queue_markers.h"

#include <math.h>
#include <stdlib.h>

enum { NAMES_OF_AN_OWNER = 3 };

bool ledger_read(ledger_reading *out, const host_threads *threads, const stretch_list *idle,
                 bool after_ops)
{
    out->has_ops = !after_ops && host_has_ops(threads->trace);
    out->has_markers = !out->has_ops && queue_marks_most_steps(threads);
    if (!device_timeline_read(&out->timeline, threads->trace,
                              !after_ops && !steps_lack_kernels(threads), out->has_markers)) {
        return false;
    }
    if (out->timeline.work.count == 0) {
        return host_stalls_find_on_cpu(threads, idle, out->has_ops, &out->owned);
    }
    return host_stalls_find(threads, &out->timeline, &out->stalls) &&
           owners_find(&out->timeline, &out->stalls, &out->owned);
}

void ledger_reading_release(ledger_reading *reading)
{
    device_timeline_release(&reading->timeline);
    column_release(&reading->stalls);
    column_release(&reading->owned);
}

#define FOR_EACH_STRETCH_IN(it, list, from_ps, to_ps)                                              \
    for (const stretch *(it) = (list)->count == 0 ? NULL                                           \
                                                  : (list)->items + stretches_from(list, from_ps); \
         (it) != NULL && (it) < (list)->items + (list)->count && (it)->start_ps < (to_ps); (it)++)

static int64_t overlap_ps(const stretch *one, int64_t from_ps, int64_t to_ps)
{
    return MIN_OF(one->end_ps, to_ps) - MAX_OF(one->start_ps, from_ps);
}

static void split_by_owner(const stretch_list *owned, int64_t from_ps, int64_t to_ps,
                           int64_t *part_ps)
{
    memset(part_ps, 0, PART_COUNT * sizeof *part_ps);
    part_ps[PART_IDLE] = to_ps - from_ps;
    FOR_EACH_STRETCH_IN(it, owned, from_ps, to_ps)
    {
        part_ps[owner_part(it->owner)] += overlap_ps(it, from_ps, to_ps);
        part_ps[PART_IDLE] -= overlap_ps(it, from_ps, to_ps);
    }
}

static bool goes_by_markers(const ledger_reading *reading)
{
    const device_timeline *timeline = &reading->timeline;
    return reading->has_markers && (!timeline->has_kernels || timeline->is_of_our_tracer);
}

/* Kernels without launches do not say whose they are. In the mean, the host's steps are right. */
static int64_t completion(const device_timeline *timeline, int64_t host_ps, int64_t least_ps)
{
    return MAX_OF(least_ps, timeline->is_of_our_tracer
                                ? host_ps
                                : device_timeline_completion(timeline, host_ps));
}

static bool pace_steps(const ledger_reading *reading, host_summary *out)
{
    if (!column_reserve(&out->paced, out->steps.count)) {
        return false;
    }
    const device_timeline *timeline = &reading->timeline;
    bool by_markers = goes_by_markers(reading);
    for (size_t i = 0; i < out->steps.count; i++) {
        const step *marked = &out->steps.items[i];
        step *paced = &out->paced.items[out->paced.count++];
        *paced = *marked;
        /* A step's marker is queued only after its end, when the next step may have begun. */
        bool follows = by_markers && i > 0 && step_end_ps(marked - 1) <= marked->start_ps;
        paced->start_ps =
            completion(timeline, marked->start_ps, follows ? step_end_ps(paced - 1) : INT64_MIN);
        int64_t end_ps = step_end_ps(marked);
        int64_t done_ps = by_markers ? queue_step_done_ps(timeline->trace, end_ps) : end_ps;
        end_ps = completion(timeline, end_ps, MAX_OF(done_ps, paced->start_ps));
        int64_t next_ps =
            completion(timeline, step_end_ps(marked) + step_after_total_ps(marked), end_ps);
        paced->duration_ps = end_ps - paced->start_ps;
        split_by_owner(&reading->owned, paced->start_ps, end_ps, paced->part_ps);
        split_by_owner(&reading->owned, end_ps, next_ps, paced->after_ps);
        for (step_part part = 0; part < PART_OTHER; part++) {
            out->measured_parts |=
                paced->part_ps[part] + paced->after_ps[part] > 0 ? 1U << part : 0;
        }
    }
    return true;
}

typedef struct naming {
    ARRAY_OF(named_owner) all; /* `name` is a kind until they are kept. */
    id_map places;
    bool failed;
} naming;

static void add_name(naming *names, const stretch *one, double time_ps, double calls)
{
    uint64_t key = id_pair(one->owner, one->kind);
    uint32_t place = id_map_get(&names->places, key);
    if (place == NO_INDEX) {
        place = (uint32_t)names->all.count;
        if (!array_push(&names->all, (named_owner){0, 0, one->kind, one->owner}) ||
            !id_map_put(&names->places, key, place)) {
            names->failed = true;
            return;
        }
    }
    names->all.items[place].time_ps += time_ps;
    names->all.items[place].calls += calls;
}

static int by_owner_then_time(const void *left, const void *right)
{
    const named_owner *a = left;
    const named_owner *b = right;
    return a->owner != b->owner       ? (a->owner > b->owner) - (a->owner < b->owner)
           : a->time_ps != b->time_ps ? (a->time_ps < b->time_ps) - (a->time_ps > b->time_ps)
                                      : (a->name > b->name) - (a->name < b->name);
}

static bool keep_names(const host_trace *trace, naming *names, host_summary *out)
{
    if (names->all.count > 1) {
        qsort(names->all.items, names->all.count, sizeof(named_owner), by_owner_then_time);
    }
    for (size_t i = 0; i < names->all.count && !names->failed; i++) {
        named_owner one = names->all.items[i];
        name_id name = trace->kinds.items[one.name].name;
        unsigned traits =
            one.owner == OWNER_KERNEL ? kernel_traits_of(names_get(&trace->names, name)) : 0;
        out->ledger.elementwise_ps += (traits & KERNEL_ELEMENTWISE) != 0 ? one.time_ps : 0;
        out->ledger.tf32_ps += (traits & KERNEL_TF32) != 0 ? one.time_ps : 0;
        if (i < NAMES_OF_AN_OWNER || names->all.items[i - NAMES_OF_AN_OWNER].owner != one.owner) {
            one.name = summary_adopt(out, trace, name);
            names->failed = !column_push(&out->named_owners, one);
        }
    }
    free(names->all.items);
    id_map_release(&names->places);
    return !names->failed;
}

static bool add_owners(const ledger_reading *reading, const stretch_list *periods,
                       host_summary *out)
{
    ledger_totals *ledger = &out->ledger;
    double share = 1 / (double)periods->count;
    naming names = {0};
    for (size_t i = 0; i < periods->count; i++) {
        const stretch *period = &periods->items[i];
        ledger->traced_ps += share * (double)(period->end_ps - period->start_ps);
        FOR_EACH_STRETCH_IN(it, &reading->owned, period->start_ps, period->end_ps)
        {
            double time_ps = share * (double)overlap_ps(it, period->start_ps, period->end_ps);
            ledger->owned_ps[it->owner] += time_ps;
            if (it->kind != NO_INDEX) {
                add_name(&names, it, time_ps, share);
            }
        }
    }
    ledger->pace_ps = ledger->traced_ps;
    return keep_names(reading->timeline.trace, &names, out);
}

/* Also the calls that the queue hides. Those of OWNER_LAUNCH are the pieces of work. */
static void count_calls(const ledger_reading *reading, const stretch_list *periods,
                        ledger_totals *ledger)
{
    const device_timeline *timeline = &reading->timeline;
    double share = 1 / (double)periods->count;
    size_t next = 0;
    for (size_t i = 0; i < periods->count; i++) {
        const stretch *period = &periods->items[i];
        FOR_EACH_STRETCH_IN(it, &reading->stalls, period->start_ps, period->end_ps)
        {
            bool is_of_work = it->owner == OWNER_LAUNCH ||
                              (it->owner == OWNER_SYNC && timeline->is_of_our_tracer);
            ledger->calls[it->owner] += is_of_work ? 0 : share;
        }
        for (; next < timeline->work.count && timeline->work.items[next].cause_ps < period->end_ps;
             next++) {
            const work_item *item = &timeline->work.items[next];
            if (item->cause_ps >= period->start_ps) {
                ledger->calls[OWNER_LAUNCH] += share;
                ledger->calls[OWNER_SYNC] += work_shows_a_wait(timeline, item) ? share : 0;
            }
        }
    }
}

static double evaluation_ps(const host_summary *summary, const stretch_list *periods)
{
    uint32_t series = host_summary_main_series(summary);
    double total_ps = 0;
    for (size_t i = 0; i < summary->paced.count; i++) {
        const step *one = &summary->paced.items[i];
        size_t at = stretches_from(periods, one->start_ps);
        if (one->series != series && summary_series_is_evaluation(summary, one->series) &&
            at < periods->count && periods->items[at].start_ps <= one->start_ps) {
            total_ps += (double)(one->duration_ps + step_after_total_ps(one));
        }
    }
    return total_ps / (double)periods->count;
}

static bool predict(const ledger_reading *reading, const stretch_list *paced, host_summary *out)
{
    if (reading->timeline.is_of_our_tracer) {
        count_calls(reading, paced, &out->ledger);
        ledger_predict_without_launches(&out->ledger);
        return true;
    }
    stretch_list marked = {0};
    replay plan = {0};
    bool done = steps_list_periods(out, out->steps.items, &marked) &&
                replay_begin(&plan, &reading->timeline, &reading->stalls, &marked);
    if (done) {
        ledger_totals *ledger = &out->ledger;
        count_calls(reading, &marked, ledger);
        ledger_totals recorded = *ledger;
        ledger_predict(ledger, &plan,
                       ledger->owned_ps[OWNER_CHECKPOINT] + ledger->owned_ps[OWNER_COMPILE] +
                           evaluation_ps(out, paced));
        for (size_t i = 0; i < out->named_owners.count; i++) {
            named_owner *one = &out->named_owners.items[i];
            one->time_ps *= fmin(ledger->owned_ps[one->owner] / recorded.owned_ps[one->owner], 1);
        }
    }
    replay_release(&plan);
    column_release(&marked);
    return done;
}

/* A capture of release 0.1 does not say whether a Python job had one. */
static bool may_have_a_device(const ledger_reading *reading, const host_summary *summary)
{
    const host_trace *trace = reading->timeline.trace;
    bool is_python = false;
    bool has_stacks = false;
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
        is_python |= span_starts_with(names_get(&trace->names, line->name), "python") ||
                     span_starts_with(names_get(&trace->names, line->name), "pt_main_thread");
        has_stacks |= line->role == TRACK_STACKS;
    }
    return host_fact(trace, NO_INDEX, FACT_ACCELERATOR).size > 0 ||
           (is_python && !has_stacks && !reading->has_ops &&
            (summary->measured_parts & 1U << PART_COMPUTE) == 0 &&
            host_fact(trace, NO_INDEX, FACT_NO_STACKS).size == 0 &&
            host_fact(trace, NO_INDEX, FACT_FRAMEWORK).size == 0);
}

bool ledger_add_up(const ledger_reading *reading, host_summary *out)
{
    const device_timeline *timeline = &reading->timeline;
    bool has_device = timeline->work.count > 0;
    bool has_launches = false;
    double depth_ps = -1;
    if (has_device && goes_by_markers(reading)) {
        queue_doubt_unmarked_steps(timeline->trace, out);
    }
    if ((!has_device && !reading->has_ops && !queue_typical_depth(timeline->trace, &depth_ps)) ||
        (has_device && !pace_steps(reading, out)) ||
        ((reading->has_ops || timeline->has_kernels) &&
         !steps_find_lost_work(timeline, out, &has_launches))) {
        return false;
    }
    out->ledger.basis = timeline->has_kernels             ? LEDGER_OF_KERNELS
                        : has_launches                    ? LEDGER_OF_LOST_KERNELS
                        : has_device                      ? LEDGER_OF_QUEUE
                        : depth_ps >= 0                   ? LEDGER_OF_QUEUE_DEPTH
                        : may_have_a_device(reading, out) ? LEDGER_OF_HOST_ALONE
                        : reading->has_ops                ? LEDGER_OF_OPS
                                                          : LEDGER_OF_SCOPES;
    if (timeline->is_of_our_tracer) {
        out->ledger.is_of_our_tracer = true;
        steps_doubt_untraced(timeline, out);
    } else if (reading->has_ops || timeline->has_kernels) {
        steps_find_earlier(timeline->trace, out);
    }
    stretch_list periods = {0};
    bool done =
        steps_doubt_the_ends(out) && steps_list_periods(out, summary_paced_steps(out), &periods);
    if (done && periods.count > 0) {
        done =
            add_owners(reading, &periods, out) && (!has_device || predict(reading, &periods, out));
    }
    out->ledger.owned_ps[OWNER_KERNEL] += fmax(depth_ps, 0);
    column_release(&periods);
    return done;
}
