#include "analysis/ledger/prediction.h"

#include <math.h>

/* A profiler makes dispatch up to about twice as slow, as measured for PyTorch's on a GPU. */
#define DISPATCH_WITHOUT_TRACER 0.5

/* A smaller owner is no loss, and needs no replay. */
#define REPLAYED_SHARE 0.02

#define BUSY_SHARE 0.8

enum { BISECTIONS = 10 };

/* `effect` goes from 0, for a tracer that costs nothing, to 1. A tracer slows dispatch first, and
 * long stretches of Python only if it records every call. */
static replay_factors without_tracer(double effect)
{
    replay_factors factors;
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        factors.of[which] = 1;
    }
    factors.of[OWNER_TRACER] = 0;
    factors.of[OWNER_LAUNCH] = factors.of[OWNER_SYNC] = 1 - 0.9 * effect;
    factors.of[OWNER_SCRIPT] = factors.of[OWNER_UNRECORDED] = 1 - fmax(effect - 0.75, 0);
    return factors;
}

static replay_factors fit_to_pace(const replay *plan, double pace_ps)
{
    double low = 0;
    double high = 1;
    for (int round = 0; round < BISECTIONS; round++) {
        replay_factors factors = without_tracer((low + high) / 2);
        *(replay_pace_ps(plan, &factors) > pace_ps ? &low : &high) = (low + high) / 2;
    }
    /* Where the device sets the pace, the host's speed is not known, and is left as it was. */
    replay_factors unchanged = without_tracer(0);
    return replay_pace_ps(plan, &unchanged) < 1.03 * pace_ps ? unchanged : without_tracer(high);
}

static double gain_without(const replay *plan, replay_factors factors, double pace_ps,
                           time_owner which)
{
    factors.of[which] = 0;
    /* One stretch of the script may be partly in a scope. */
    if (which == OWNER_SCRIPT) {
        factors.of[OWNER_UNRECORDED] = 0;
    }
    return fmax(pace_ps - replay_pace_ps(plan, &factors), 0);
}

/* A quicker host leaves the device less idle. Dispatch gives that time up first, since the tracer's
 * cost is in it. Returns what the owners lost. */
static double shorten_host(ledger_totals *ledger, const replay_factors *factors, double saved_ps)
{
    double *owned_ps = ledger->owned_ps;
    double left_ps = saved_ps;
    double others_ps = 0;
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        if (owner_is_on_host(which) && which != OWNER_LAUNCH) {
            double cut_ps = fmin(owned_ps[which] * (1 - factors->of[which]), left_ps);
            owned_ps[which] -= cut_ps;
            left_ps -= cut_ps;
            others_ps += owned_ps[which];
        }
    }
    double cut_ps = fmin(left_ps, owned_ps[OWNER_LAUNCH]);
    owned_ps[OWNER_LAUNCH] -= cut_ps;
    left_ps -= cut_ps;
    double kept = others_ps > 0 ? fmax(1 - left_ps / others_ps, 0) : 1;
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        owned_ps[which] *= owner_is_on_host(which) && which != OWNER_LAUNCH ? kept : 1;
    }
    return saved_ps - left_ps + others_ps * (1 - kept);
}

/* A stall that leaves the queue shorter also causes gaps later on, while the host dispatches. */
static void move_caused_gaps(ledger_totals *ledger)
{
    static const time_owner STALLS[] = {OWNER_ALLOCATOR, OWNER_INPUT, OWNER_CHECKPOINT,
                                        OWNER_COMPILE, OWNER_COLLECTOR};
    double *owned_ps = ledger->owned_ps;
    for (size_t i = 0; i < sizeof STALLS / sizeof STALLS[0]; i++) {
        double moved_ps =
            fmin(fmax(ledger->gain_ps[STALLS[i]] - owned_ps[STALLS[i]], 0), owned_ps[OWNER_LAUNCH]);
        owned_ps[STALLS[i]] += moved_ps;
        owned_ps[OWNER_LAUNCH] -= moved_ps;
    }
}

/* Estimates: what is left of a slow kernel's time once it is replaced. */
static const double KEPT_WHEN_MENDED[OWNER_COUNT] = {[OWNER_FULL_PRECISION] = 0.15,
                                                     [OWNER_MISALIGNED] = 0.25,
                                                     [OWNER_LAYOUT] = 0.5,
                                                     [OWNER_ATTENTION] = 0.15};

/* Behind a busy device the host's own speed is hidden, and is taken to be enough. */
static void estimate_gains_of_kernels(ledger_totals *ledger, const replay *plan,
                                      const replay_factors *factors, double pace_ps)
{
    double busy_ps = ledger->owned_ps[OWNER_BETWEEN_KERNELS];
    for (time_owner which = OWNER_KERNEL; which <= OWNER_TRANSFER; which++) {
        busy_ps += ledger->owned_ps[which];
    }
    for (time_owner which = OWNER_FULL_PRECISION; which <= OWNER_ATTENTION; which++) {
        double gain_ps = ledger->owned_ps[which] * (1 - KEPT_WHEN_MENDED[which]);
        if (busy_ps < BUSY_SHARE * pace_ps && gain_ps > REPLAYED_SHARE * pace_ps) {
            replay_factors mended = *factors;
            mended.of[which] = KEPT_WHEN_MENDED[which];
            gain_ps = fmax(pace_ps - replay_pace_ps(plan, &mended), 0);
        }
        ledger->gain_ps[which] = gain_ps;
    }
}

static void find_gains(ledger_totals *ledger, const replay *plan, const replay_factors *factors,
                       double pace_ps)
{
    bool is_ever_idle = ledger->owned_ps[OWNER_LAUNCH] > REPLAYED_SHARE * pace_ps;
    for (time_owner which = 0; which < OWNER_TRACER; which++) {
        double owned_ps = ledger->owned_ps[which] +
                          (which == OWNER_SCRIPT ? ledger->owned_ps[OWNER_UNRECORDED] : 0);
        if (owner_is_on_host(which) && which != OWNER_UNRECORDED &&
            (owned_ps > REPLAYED_SHARE * pace_ps || (is_ever_idle && ledger->calls[which] > 0))) {
            ledger->gain_ps[which] = gain_without(plan, *factors, pace_ps, which);
        }
    }
}

static void scale_to(ledger_totals *ledger, const replay *plan, const replay_factors *factors)
{
    double pace_ps = fmin(replay_pace_ps(plan, factors), ledger->traced_ps);
    find_gains(ledger, plan, factors, pace_ps);
    estimate_gains_of_kernels(ledger, plan, factors, pace_ps);
    ledger->pace_ps =
        ledger->traced_ps - shorten_host(ledger, factors, ledger->traced_ps - pace_ps);
    move_caused_gaps(ledger);
}

static bool is_held_up_by_its_work(const ledger_totals *ledger)
{
    double idle_ps = 0;
    double loss_ps = ledger->owned_ps[OWNER_TRANSFER];
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        idle_ps += which > OWNER_TRANSFER ? ledger->owned_ps[which] : 0;
        loss_ps = fmax(loss_ps, owner_is_on_host(which) ? 0 : ledger->gain_ps[which]);
    }
    return idle_ps < (1 - BUSY_SHARE) * ledger->pace_ps &&
           loss_ps > (1 - BUSY_SHARE) * ledger->pace_ps;
}

/* If the usual tracer explains the device's idle time, and its work is at fault, the device's time
 * is the pace. Otherwise the pace stays as recorded, with the tracer's possible share set apart. */
static void allow_for_the_tracer(ledger_totals *ledger, const replay *plan)
{
    replay_factors factors = without_tracer(0);
    ledger_totals usual = *ledger;
    scale_to(ledger, plan, &factors);
    double *owned_ps = ledger->owned_ps;
    double doubtful_ps = 0;
    if (ledger->basis == LEDGER_OF_KERNELS &&
        owned_ps[OWNER_LAUNCH] > REPLAYED_SHARE * ledger->pace_ps) {
        factors.of[OWNER_LAUNCH] = DISPATCH_WITHOUT_TRACER;
        scale_to(&usual, plan, &factors);
        if (is_held_up_by_its_work(&usual)) {
            *ledger = usual;
            return;
        }
        doubtful_ps = fmin(fmax(ledger->pace_ps - usual.pace_ps, 0), owned_ps[OWNER_LAUNCH]);
    }
    owned_ps[OWNER_LAUNCH] -= doubtful_ps;
    owned_ps[OWNER_TRACER] += doubtful_ps + ledger->traced_ps - ledger->pace_ps;
    ledger->pace_ps = ledger->traced_ps;
}

void ledger_predict_without_launches(ledger_totals *ledger)
{
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        bool is_loss = owner_is_on_host(which) || KEPT_WHEN_MENDED[which] > 0;
        ledger->gain_ps[which] =
            is_loss ? ledger->owned_ps[which] * (1 - KEPT_WHEN_MENDED[which]) : 0;
    }
    ledger->gain_ps[OWNER_SCRIPT] += ledger->gain_ps[OWNER_UNRECORDED];
    ledger->gain_ps[OWNER_UNRECORDED] = 0;
}

/* A period's wait for input, hidden or not. */
static double input_stalls_ps(const replay *plan)
{
    double total_ps = 0;
    for (size_t i = 0; i < plan->stalls->count; i++) {
        const stretch *stall = &plan->stalls->items[i];
        size_t at = stretches_from(plan->periods, stall->start_ps);
        if (stall->owner == OWNER_INPUT && at < plan->periods->count &&
            plan->periods->items[at].start_ps <= stall->start_ps) {
            total_ps += (double)(stall->end_ps - stall->start_ps);
        }
    }
    return total_ps / (double)plan->periods->count;
}

void ledger_predict(ledger_totals *ledger, const replay *plan, double pauses_ps)
{
    const earlier_steps *earlier = &ledger->earlier;
    if (earlier->count == 0) {
        allow_for_the_tracer(ledger, plan);
        return;
    }
    double pace_ps = earlier->step_ps - earlier->pauses_ps + pauses_ps;
    /* A loader sets the same pace for a host of any speed, which shows only beside the waits. */
    if (earlier->input_ps >= 0 &&
        ledger->owned_ps[OWNER_INPUT] > (1 - BUSY_SHARE) * ledger->traced_ps) {
        pace_ps += input_stalls_ps(plan) - earlier->input_ps;
    }
    replay_factors factors = fit_to_pace(plan, pace_ps);
    scale_to(ledger, plan, &factors);
}
