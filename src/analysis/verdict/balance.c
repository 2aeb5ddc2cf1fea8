#include "analysis/verdict/balance.h"

/* How much a tracer, or the machine's own noise, may have changed the time of the work. */
#define LEAST_WORK_KEPT 0.15
#define LEAST_DEVICE_WORK_KEPT 0.6
#define MOST_WORK_KEPT 1.5
#define MOST_DEVICE_WORK_KEPT 1.15

static double take(double *from_ps, double wanted_ps)
{
    double taken_ps = fmax(fmin(*from_ps, wanted_ps), 0);
    *from_ps -= taken_ps;
    return taken_ps;
}

static void fill_from_parts(balance *sheet, const host_periods *one)
{
    const host_summary *summary = one->view->summary;
    const double *stored_ps = summary->ledger.owned_ps;
    period left = one->mean;
    double *part_ps = left.part_ps;
    double *owned_ps = sheet->owned_ps;
    for (time_owner which = OWNER_COLLECTOR; which <= OWNER_SCRIPT; which++) {
        owned_ps[which] = take(&part_ps[PART_OTHER], stored_ps[which]);
        owned_ps[which] += take(&part_ps[PART_COMPUTE], stored_ps[which] - owned_ps[which]);
    }
    if (sheet->basis == LEDGER_OF_OPS && summary->devices.count > 0) {
        owned_ps[OWNER_UNRECORDED] = part_ps[PART_IDLE] + part_ps[PART_OTHER];
    } else if (sheet->basis == LEDGER_OF_OPS) {
        owned_ps[OWNER_UNRECORDED] = take(&part_ps[PART_IDLE], stored_ps[OWNER_UNRECORDED]);
        owned_ps[OWNER_LAUNCH] = part_ps[PART_IDLE] + part_ps[PART_OTHER];
    } else {
        /* Scopes that say nothing are the model's, if some others are known to be. */
        bool knows_compute = (summary->measured_parts & 1U << PART_COMPUTE) != 0;
        owned_ps[OWNER_UNRECORDED] = part_ps[PART_IDLE];
        owned_ps[knows_compute ? OWNER_KERNEL : OWNER_UNRECORDED] += part_ps[PART_OTHER];
    }
    owned_ps[OWNER_KERNEL] += part_ps[PART_COMPUTE];
    owned_ps[OWNER_INPUT] = part_ps[PART_INPUT];
    owned_ps[OWNER_COLLECTIVE] = part_ps[PART_COMMUNICATION];
    owned_ps[OWNER_COMPILE] = part_ps[PART_COMPILE];
    owned_ps[OWNER_CHECKPOINT] = part_ps[PART_CHECKPOINT];
}

/* The device works for at least as long as its queue is deep, and only the rest can be a wait. */
static void hide_behind_the_queue(balance *sheet, const host_periods *one)
{
    static const time_owner WAITS[] = {OWNER_INPUT, OWNER_COLLECTIVE, OWNER_COLLECTOR,
                                       OWNER_SCRIPT};
    double *owned_ps = sheet->owned_ps;
    double idle_ps = sheet->pace_ps - owned_ps[OWNER_CHECKPOINT] - owned_ps[OWNER_COMPILE];
    double busy_ps = take(&idle_ps, one->view->summary->ledger.owned_ps[OWNER_KERNEL]);
    for (size_t i = 0; i < ARRAY_COUNT(WAITS); i++) {
        owned_ps[WAITS[i]] = take(&idle_ps, owned_ps[WAITS[i]]);
    }
    owned_ps[OWNER_KERNEL] = busy_ps;
    owned_ps[OWNER_UNRECORDED] = idle_ps;
}

static bool is_work(time_owner which)
{
    return (which >= OWNER_KERNEL && which <= OWNER_ATTENTION) || which == OWNER_LAUNCH ||
           which == OWNER_BETWEEN_KERNELS;
}

/* A tracer's start lets a loader get ahead, and its slower steps give the loader more time. So the
 * earlier steps know the wait better, unless a queue hides some of it. */
static void meet_earlier_input(balance *sheet, const host_summary *summary, double target_ps)
{
    double earlier_ps = summary->ledger.earlier.input_ps;
    double *input_ps = &sheet->owned_ps[OWNER_INPUT];
    bool is_queued = balance_has_device(sheet) || summary_framework(summary) == FRAMEWORK_JAX;
    double change_ps = earlier_ps - *input_ps;
    double wanted_ps = target_ps - sheet->pace_ps;
    if (is_queued) {
        change_ps = fmin(fmax(change_ps, fmin(wanted_ps, 0)), fmax(wanted_ps, 0));
    }
    /* A stall that began with the capture is still a loss. */
    if (earlier_ps >= 0 && (change_ps > 0 || earlier_ps > *input_ps / 4)) {
        *input_ps += change_ps;
        sheet->pace_ps += change_ps;
    }
}

static void meet_earlier_pace(balance *sheet, const host_periods *one)
{
    const earlier_steps *earlier = &one->view->summary->ledger.earlier;
    double *owned_ps = sheet->owned_ps;
    double target_ps = earlier->step_ps - earlier->pauses_ps + owned_ps[OWNER_CHECKPOINT] +
                       owned_ps[OWNER_COMPILE] + one->mean.evaluation_ps;
    meet_earlier_input(sheet, one->view->summary, target_ps);
    double work_ps = 0;
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        work_ps += is_work(which) ? owned_ps[which] : 0;
    }
    bool has_kernels = sheet->basis == LEDGER_OF_KERNELS;
    double kept = work_ps > 0 ? 1 + (target_ps - sheet->pace_ps) / work_ps : 1;
    kept = fmax(kept, has_kernels ? LEAST_DEVICE_WORK_KEPT : LEAST_WORK_KEPT);
    kept = fmin(kept, has_kernels ? MOST_DEVICE_WORK_KEPT : MOST_WORK_KEPT);
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        owned_ps[which] *= is_work(which) ? kept : 1;
    }
    sheet->pace_ps += work_ps * (kept - 1);
    /* The capture missed whatever made the earlier steps slower still. */
    owned_ps[OWNER_UNKNOWN] += fmax(target_ps - sheet->pace_ps, 0);
    sheet->pace_ps = fmax(sheet->pace_ps, target_ps);
}

void balance_make(host_periods *one)
{
    const host_summary *summary = one->view->summary;
    balance *sheet = &one->balance;
    *sheet = (balance){(ledger_basis)summary->ledger.basis, one->mean.length_ps};
    if (sheet->basis == LEDGER_OF_KERNELS || sheet->basis == LEDGER_OF_QUEUE) {
        sheet->pace_ps = summary->ledger.pace_ps;
        memcpy(sheet->owned_ps, summary->ledger.owned_ps, sizeof sheet->owned_ps);
    } else {
        /* A summary of an earlier release has no ledger, and only the host's own steps. */
        if (sheet->basis == LEDGER_OF_SCOPES && summary_has_accelerator(summary)) {
            sheet->basis = summary->devices.count > 0 ? LEDGER_OF_OPS : LEDGER_OF_HOST_ALONE;
        }
        fill_from_parts(sheet, one);
    }
    /* From here on, it does not matter how many steps had a marker. */
    if (sheet->basis == LEDGER_OF_QUEUE_DEPTH) {
        hide_behind_the_queue(sheet, one);
        sheet->basis = LEDGER_OF_QUEUE;
    }
    if (summary->ledger.earlier.count > 0) {
        meet_earlier_pace(sheet, one);
    }
}

void balance_give_to_script(balance *sheet, double time_ps)
{
    double *owned_ps = sheet->owned_ps;
    sheet->blamed_ps += time_ps;
    static const time_owner GIVERS[] = {OWNER_UNRECORDED, OWNER_LAUNCH, OWNER_KERNEL};
    for (size_t i = 0; i < ARRAY_COUNT(GIVERS) - balance_has_device(sheet); i++) {
        owned_ps[OWNER_SCRIPT] +=
            take(&owned_ps[GIVERS[i]], sheet->blamed_ps - owned_ps[OWNER_SCRIPT]);
    }
}
