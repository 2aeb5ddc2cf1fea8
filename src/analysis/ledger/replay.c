#include "analysis/ledger/replay.h"

#include <math.h>
#include <stdlib.h>

/* What these take where the recording does not show it. */
#define LAUNCH_PS (10 * PS_PER_US)
#define BETWEEN_KERNELS_PS PS_PER_US

typedef struct replaying {
    const replay *plan;
    const replay_factors *factors;
    int64_t recorded_ps; /* Where the host is in the recording, */
    double host_ps;      /* and in the replay. */
    size_t stall;
    size_t next_work;
    double done_ps;
} replaying;

uint32_t replay_awaited(const device_timeline *timeline, const stretch *stall)
{
    bool may_wait = stall->owner == OWNER_SYNC || stall->owner == OWNER_TRANSFER ||
                    stall->owner == OWNER_ALLOCATOR || stall->owner == OWNER_LAUNCH;
    uint32_t ended = may_wait ? device_timeline_ended_by(timeline, stall->end_ps) : NO_INDEX;
    bool always_waits = stall->owner == OWNER_SYNC;
    return ended != NO_INDEX &&
                   (always_waits || timeline->work.items[ended].end_ps > stall->start_ps)
               ? ended
               : NO_INDEX;
}

bool replay_begin(replay *out, const device_timeline *timeline, const stretch_list *stalls,
                  const stretch_list *periods)
{
    *out = (replay){timeline, stalls, periods};
    out->awaited = storage_resize(NULL, 0, stalls->count * sizeof *out->awaited);
    out->end_ps = storage_resize(NULL, 0, timeline->work.count * sizeof *out->end_ps);
    out->streams = calloc(timeline->trace->tracks.count, sizeof *out->streams);
    for (size_t i = 0; out->awaited != NULL && i < stalls->count; i++) {
        out->awaited[i] = replay_awaited(timeline, &stalls->items[i]);
    }
    return out->awaited != NULL && out->end_ps != NULL && out->streams != NULL;
}

void replay_release(replay *plan)
{
    storage_free(plan->awaited);
    storage_free(plan->end_ps);
    free(plan->streams);
    *plan = (replay){0};
}

static void spend(replaying *work, int64_t until_ps, double factor)
{
    if (until_ps > work->recorded_ps) {
        work->host_ps += factor * (double)(until_ps - work->recorded_ps);
        work->recorded_ps = until_ps;
    }
}

static void advance_host(replaying *work, int64_t until_ps)
{
    const replay *plan = work->plan;
    const double *factor = work->factors->of;
    for (; work->stall < plan->stalls->count; work->stall++) {
        const stretch *stall = &plan->stalls->items[work->stall];
        if (stall->start_ps >= until_ps) {
            break;
        }
        spend(work, stall->start_ps, factor[OWNER_LAUNCH]);
        uint32_t awaited = plan->awaited[work->stall];
        if (awaited != NO_INDEX) {
            const work_item *item = &plan->timeline->work.items[awaited];
            /* Until it has launched that work, the host cannot be waiting for it. */
            spend(work, MIN_OF(item->cause_ps, until_ps), factor[stall->owner]);
            spend(work, MIN_OF(item->end_ps, until_ps), 0);
            if (item->end_ps <= until_ps && awaited < work->next_work && factor[stall->owner] > 0) {
                work->host_ps = fmax(work->host_ps, plan->end_ps[awaited]);
            }
        }
        spend(work, MIN_OF(stall->end_ps, until_ps), factor[stall->owner]);
        if (stall->end_ps > until_ps) {
            return;
        }
    }
    spend(work, until_ps, factor[OWNER_LAUNCH]);
}

static void run_work(replaying *work, const work_item *item)
{
    const replay *plan = work->plan;
    const double *factor = work->factors->of;
    stream_end *stream = &plan->streams[item->event.track];
    /* Below 0 where a stream lets kernels overlap. */
    int64_t after_stream_ps = stream->has_worked ? item->start_ps - stream->recorded_ps : INT64_MAX;
    int64_t after_launch_ps = item->start_ps - item->cause_ps;
    bool was_queued =
        item->has_launch ? after_stream_ps < after_launch_ps : after_stream_ps < HANDOVER_PS / 2;
    bool waited = item->waited_for != NO_INDEX;
    /* What held it back in the recording keeps its delay. */
    double start_ps = -INFINITY;
    if (item->has_launch || !was_queued) {
        int64_t delay_ps =
            was_queued || waited ? MIN_OF(after_launch_ps, LAUNCH_PS) : after_launch_ps;
        start_ps = work->host_ps + (double)delay_ps * fmin(factor[OWNER_LAUNCH], 1);
    }
    if (stream->has_worked) {
        start_ps = fmax(start_ps, stream->replayed_ps +
                                      (double)(was_queued && !waited
                                                   ? after_stream_ps
                                                   : MIN_OF(after_stream_ps, BETWEEN_KERNELS_PS)));
    }
    if (waited) {
        const work_item *other = &plan->timeline->work.items[item->waited_for];
        start_ps = fmax(start_ps,
                        plan->end_ps[item->waited_for] + (double)(item->start_ps - other->end_ps));
    }
    double end_ps = start_ps + factor[item->owner] * (double)(item->end_ps - item->start_ps);
    plan->end_ps[work->next_work++] = end_ps;
    *stream = (stream_end){true, item->end_ps, end_ps};
    work->done_ps = fmax(work->done_ps, end_ps);
}

static double completion_ps(replaying *work, int64_t recorded_ps)
{
    const device_timeline *timeline = work->plan->timeline;
    while (work->next_work < timeline->work.count &&
           timeline->work.items[work->next_work].cause_ps < recorded_ps) {
        const work_item *item = &timeline->work.items[work->next_work];
        advance_host(work, item->cause_ps);
        run_work(work, item);
    }
    advance_host(work, recorded_ps);
    return fmax(work->host_ps, work->done_ps);
}

double replay_pace_ps(const replay *plan, const replay_factors *factors)
{
    replaying work = {plan, factors, plan->timeline->trace->facts.begin_ps};
    memset(plan->streams, 0, plan->timeline->trace->tracks.count * sizeof(stream_end));
    double total_ps = 0;
    for (size_t i = 0; i < plan->periods->count; i++) {
        total_ps -= completion_ps(&work, plan->periods->items[i].start_ps);
        total_ps += completion_ps(&work, plan->periods->items[i].end_ps);
    }
    return total_ps / (double)plan->periods->count;
}
