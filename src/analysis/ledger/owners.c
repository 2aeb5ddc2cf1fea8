#include "analysis/ledger/owners.h"

/* Work that overlaps a copy or a collective hides it. */
static const time_owner RANKING[] = {OWNER_FULL_PRECISION, OWNER_MISALIGNED, OWNER_ATTENTION,
                                     OWNER_LAYOUT,         OWNER_KERNEL,     OWNER_COLLECTIVE,
                                     OWNER_INPUT,          OWNER_TRANSFER,   OWNER_NONE};

/* Work that was launched starts within this, unless something else holds the device. */
#define LAUNCH_LATENCY_PS PS_PER_MS

typedef struct charging {
    const device_timeline *timeline;
    const stretch_list *stalls;
    size_t next_stall;
    flattening flat;
} charging;

static void charge(charging *work, int64_t start_ps, int64_t end_ps, uint32_t kind,
                   time_owner owner)
{
    work->flat.failed |=
        end_ps > start_ps && !column_push(work->flat.out, (stretch){start_ps, end_ps, kind, owner});
}

static void charge_to_host(charging *work, int64_t start_ps, int64_t end_ps)
{
    for (; work->next_stall < work->stalls->count && start_ps < end_ps; work->next_stall++) {
        const stretch *stall = &work->stalls->items[work->next_stall];
        if (stall->end_ps > start_ps) {
            int64_t from_ps = MIN_OF(MAX_OF(stall->start_ps, start_ps), end_ps);
            charge(work, start_ps, from_ps, NO_INDEX, OWNER_LAUNCH);
            start_ps = MIN_OF(stall->end_ps, end_ps);
            charge(work, from_ps, start_ps, stall->kind, stall->owner);
        }
        if (stall->end_ps > end_ps) {
            break;
        }
    }
    charge(work, start_ps, end_ps, NO_INDEX, OWNER_LAUNCH);
}

/* The gap before `next` is the host's until it launched that, and a little longer. */
static void charge_gap(charging *work, int64_t start_ps, const work_item *next)
{
    int64_t launched_ps = next->start_ps - start_ps < HANDOVER_PS / 2 ? start_ps : next->start_ps;
    if (next->has_launch) {
        event_ref launch = work_launch(work->timeline, next);
        launched_ps =
            event_end_ps(&work->timeline->trace->tracks.items[launch.track], launch.index);
    }
    if (launched_ps <= start_ps) {
        charge(work, start_ps, next->start_ps, NO_INDEX,
               next->start_ps - start_ps <= HANDOVER_PS ? OWNER_BETWEEN_KERNELS : OWNER_UNKNOWN);
        return;
    }
    launched_ps = MIN_OF(launched_ps, next->start_ps);
    charge_to_host(work, start_ps, launched_ps);
    bool is_late = next->start_ps - launched_ps > LAUNCH_LATENCY_PS;
    /* The work's way to the device costs only because the queue was empty. */
    const stretch_list *out = work->flat.out;
    bool is_of_a_sync = out->count > 0 && out->items[out->count - 1].owner == OWNER_SYNC;
    charge(work, launched_ps, next->start_ps, NO_INDEX,
           is_late        ? OWNER_UNKNOWN
           : is_of_a_sync ? OWNER_SYNC
                          : OWNER_LAUNCH);
}

bool owners_find(const device_timeline *timeline, const stretch_list *stalls, stretch_list *out)
{
    const host_trace *trace = timeline->trace;
    charging work = {timeline, stalls, .flat = {RANKING, out}};
    int64_t busy_until_ps = trace->facts.begin_ps;
    for (size_t i = 0; i < timeline->work.count && !work.flat.failed; i++) {
        const work_item *item = &timeline->work.items[timeline->by_start[i]];
        if (item->start_ps > busy_until_ps) {
            (void)flattening_end(&work.flat);
            charge_gap(&work, busy_until_ps, item);
        }
        flattening_add(&work.flat,
                       (stretch){item->start_ps, item->end_ps,
                                 work_track(timeline, item)->kind[item->event.index], item->owner});
        busy_until_ps = MAX_OF(busy_until_ps, item->end_ps);
    }
    (void)flattening_end(&work.flat);
    if (trace->facts.end_ps - busy_until_ps < HANDOVER_PS / 2) {
        charge(&work, busy_until_ps, trace->facts.end_ps, NO_INDEX, OWNER_BETWEEN_KERNELS);
    } else {
        charge_to_host(&work, busy_until_ps, trace->facts.end_ps);
    }
    return !work.flat.failed;
}
