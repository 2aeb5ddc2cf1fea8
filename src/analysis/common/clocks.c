#include "analysis/common/clocks.h"

#include "analysis/common/matching.h"
#include "analysis/common/statistics.h"

#include <stdio.h>
#include <stdlib.h>

#define LEAST_SKEW_PS (100 * PS_PER_US)
/* A thread that has slept in a collective may always leave it this much later than its peer. */
#define LONGEST_WAKING_PS (20 * PS_PER_MS)

enum { LEAST_COLLECTIVES = 2, TIMES_THE_SPREAD = 8 };

/* Steps that were inferred count from 0 in each file, so they are the same steps only if both files
 * hold the same stretch of the job. */
static bool places_are_comparable(const host_summary *left, const host_summary *right)
{
    uint32_t series = host_summary_main_series(left);
    return (series != NO_INDEX && left->series.items[series].inferred_from == 0) ||
           left->exchanges.count == right->exchanges.count;
}

/* How much later the host's collectives end than those of the hosts before it, or 0 if its clock
 * can be right. `room` holds twice its exchanges. */
static double skew_ps(const matching *all, size_t host, bool trusts_clock, double *room)
{
    const host_view *own = &all->views[host];
    double *lags = room;
    double *others = room + own->summary->exchanges.count;
    size_t count = 0;
    size_t impossible = 0;
    for (size_t i = 0; i < own->summary->exchanges.count; i++) {
        const exchange *one = &own->summary->exchanges.items[i];
        const match *found = matching_of(all, host, i);
        const host_view *peer = &all->views[found->first.host];
        if (peer == own || !exchange_holds_all(one) ||
            ((one->flags & EXCHANGE_BY_HOOKS) != 0 && summary_has_accelerator(own->summary)) ||
            ((one->flags & EXCHANGE_IS_NUMBERED) == 0 &&
             !places_are_comparable(own->summary, peer->summary))) {
            continue;
        }
        const exchange *theirs = found->first.part;
        double apart_ps = (double)own->shift_ps - (double)peer->shift_ps;
        double lag_ps = (double)(one->end_ps - theirs->end_ps) + apart_ps;
        int64_t waking_ps = (one->flags & EXCHANGE_ON_DEVICE) != 0 ? 0 : LONGEST_WAKING_PS;
        /* One has left before the other came, or long before it had the result. */
        impossible += (double)(one->start_ps - theirs->end_ps) + apart_ps > 0 ||
                      (double)(theirs->start_ps - one->end_ps) - apart_ps > 0 ||
                      (!found->is_partly_seen && one->kind != COLLECTIVE_ALL_TO_ALL &&
                       fabs(lag_ps) > (double)(found->transfer_ps + waking_ps));
        lags[count++] = lag_ps;
    }
    if (count < LEAST_COLLECTIVES) {
        return 0;
    }
    double lag_ps = percentile_of(lags, count, 50);
    for (size_t i = 0; i < count; i++) {
        others[i] = fabs(lags[i] - lag_ps);
    }
    bool is_proven = 2 * impossible > count && fabs(lag_ps) >= (double)LEAST_SKEW_PS &&
                     fabs(lag_ps) > TIMES_THE_SPREAD * percentile_of(others, count, 50);
    return (is_proven || !trusts_clock) && fabs(lag_ps) < (double)TIME_LIMIT_PS / 2 ? lag_ps : 0;
}

static void warn_of_skew(profile *capture, size_t moved_count, size_t worst, double worst_ps)
{
    char others[64] = "";
    if (moved_count > 1) {
        snprintf(others, sizeof others, ", and %zu more are off by less", moved_count - 1);
    }
    profile_warn(capture,
                 "the clock of %s is %.1f ms %s%s; the hosts were aligned by their collectives",
                 capture->hosts.items[worst].name, fabs(worst_ps) / (double)PS_PER_MS,
                 worst_ps > 0 ? "ahead" : "behind", others);
}

static void move_hosts(profile *capture, host_view *views, const matching *all, double *room)
{
    size_t moved_count = 0;
    size_t worst = 0;
    double worst_ps = 0;
    for (size_t i = 0; i < capture->hosts.count; i++) {
        profile_host *one = &capture->hosts.items[i];
        double lag_ps = skew_ps(all, i, capture->clocks_agree, room);
        int64_t lag_ns = llround(lag_ps / (double)PS_PER_NS);
        int64_t offset_ns = 0;
        if (lag_ns == 0 || llabs(one->shift_ps - lag_ns * PS_PER_NS) > TIME_LIMIT_PS ||
            __builtin_add_overflow(one->clock_offset_ns, lag_ns, &offset_ns)) {
            continue;
        }
        views[i].shift_ps = one->shift_ps -= lag_ns * PS_PER_NS;
        one->clock_offset_ns = offset_ns;
        moved_count++;
        if (fabs(lag_ps) > fabs(worst_ps)) {
            worst = i;
            worst_ps = lag_ps;
        }
    }
    if (moved_count > 0) {
        profile_start_axis_at_zero(capture);
    }
    if (moved_count > 0 && capture->clocks_agree) {
        warn_of_skew(capture, moved_count, worst, worst_ps);
    }
}

stepscope_status clocks_align(profile *capture, stepscope_error *error)
{
    size_t count = capture->hosts.count;
    if (count < 2) {
        return STEPSCOPE_OK;
    }
    host_view *views = calloc(count, sizeof *views);
    size_t most = 0;
    for (size_t i = 0; i < count && views != NULL; i++) {
        const profile_host *one = &capture->hosts.items[i];
        views[i] = (host_view){one->name, &one->summary, .shift_ps = one->shift_ps};
        most = MAX_OF(most, one->summary.exchanges.count);
    }
    double *room = calloc(2 * most + 1, sizeof *room);
    matching all = {0};
    bool done = views != NULL && room != NULL && matching_make(views, count, &all);
    if (done) {
        move_hosts(capture, views, &all, room);
    }
    matching_release(&all);
    free(room);
    free(views);
    return done && !capture->failed && !capture->texts.failed ? STEPSCOPE_OK
                                                              : error_no_memory(error);
}
