#include "analysis/ledger/sampled_waits.h"

typedef struct adding {
    const device_timeline *timeline;
    stretch_list *stalls;
    /* A wait may be shorter than the time between samples. What one cannot take goes to the next.
     */
    int64_t owed_ps[OWNER_COUNT];
    bool failed;
} adding;

static void add(adding *work, int64_t start_ps, int64_t end_ps, time_owner owner)
{
    work->failed |= end_ps > start_ps &&
                    !column_push(work->stalls, (stretch){start_ps, end_ps, NO_INDEX, owner});
}

static void pay(adding *work, stretch quiet)
{
    int64_t start_ps = device_timeline_completion(work->timeline, quiet.start_ps + 1);
    for (time_owner owner = OWNER_INPUT; owner <= OWNER_CHECKPOINT; owner++) {
        int64_t paid_ps = MIN_OF(work->owed_ps[owner], MAX_OF(quiet.end_ps - start_ps, 0));
        add(work, start_ps, start_ps + paid_ps, owner);
        work->owed_ps[owner] -= paid_ps;
        start_ps += paid_ps;
    }
}

bool sampled_waits_add(const stretch_list *sampled, const device_timeline *timeline,
                       stretch_list *stalls)
{
    adding work = {timeline, stalls};
    size_t count = stalls->count;
    size_t next = 0;
    for (size_t i = 0; i < count && sampled->count > 0; i++) {
        stretch stall = stalls->items[i];
        bool is_quiet = stall.owner == OWNER_SCRIPT || stall.owner == OWNER_UNRECORDED;
        for (; next < sampled->count && sampled->items[next].start_ps < stall.end_ps; next++) {
            const stretch *sample = &sampled->items[next];
            if (sample->start_ps < stall.start_ps) {
                add(&work, sample->start_ps, MIN_OF(sample->end_ps, stall.start_ps), sample->owner);
            } else if (is_quiet &&
                       device_timeline_completion(timeline, sample->start_ps) == sample->start_ps) {
                work.owed_ps[sample->owner] += sample->end_ps - sample->start_ps;
            }
        }
        if (is_quiet) {
            pay(&work, stall);
        }
    }
    for (; next < sampled->count; next++) {
        add(&work, sampled->items[next].start_ps, sampled->items[next].end_ps,
            sampled->items[next].owner);
    }
    return !work.failed;
}
