/* The causes that are one part of the step. */
#include "analysis/statistics.h"
#include "analysis/verdict/rules.h"

#include <stdio.h>

/* Python's own overhead is about this much in every framework, and is no fault of the job. */
#define MIN_UNEXPLAINED_PS (10.0 * PS_PER_MS)

typedef struct part_spread {
    double steady_share; /* Without the step that has most. */
    double later_share;  /* Without the first step, which may be warming up. */
    size_t notable_count;
    const period *worst;
} part_spread;

static part_spread spread_of(const host_periods *one, step_part part)
{
    const period *periods = one->periods.items;
    part_spread spread = {.worst = &periods[0]};
    for (size_t i = 0; i < one->periods.count; i++) {
        spread.worst =
            periods[i].part_ps[part] > spread.worst->part_ps[part] ? &periods[i] : spread.worst;
        spread.notable_count += periods[i].part_ps[part] > STALL_SHARE * periods[i].length_ps;
    }
    double part_ps = one->mean.part_ps[part] * (double)one->periods.count;
    double length_ps = one->mean.length_ps * (double)one->periods.count;
    spread.steady_share =
        ratio_of(part_ps - spread.worst->part_ps[part], length_ps - spread.worst->length_ps);
    spread.later_share = ratio_of(part_ps - periods[0].part_ps[part], length_ps - periods[0].length_ps);
    return spread;
}

static const name_total *largest_event(const host_summary *summary, step_part part, bool by_self)
{
    const name_total *largest = NULL;
    for (size_t i = 0; i < summary->totals.count; i++) {
        const name_total *total = &summary->totals.items[i];
        bool is_larger =
            largest == NULL || (by_self ? total->time.self_ps > largest->time.self_ps
                                        : total->time.total_ps > largest->time.total_ps);
        if (total->part == part && total->role != ROLE_BOOKKEEPING && !total->is_step &&
            is_larger) {
            largest = total;
        }
    }
    return largest;
}

static void give_evidence(finding *found, const host_periods *one, step_part part)
{
    part_spread spread = spread_of(one, part);
    finding_write(
        found->evidence,
        "On %.100s it took over a tenth of %zu of %zu steps, most in step %lld (%.3g ms).",
        one->view->name, spread.notable_count, one->periods.count, (long long)spread.worst->number,
        in_ms(spread.worst->part_ps[part]));
    const name_total *event = largest_event(one->view->summary, part, false);
    if (event != NULL) {
        finding_write(found->evidence, " The largest event is \"%.*s\": %.4g ms in %llu calls.",
                      NAME_PRINT(summary_name(one->view->summary, event->name)),
                      in_ms(event->time.total_ps), (unsigned long long)event->time.count);
    }
}

static const host_periods *host_with_most(const verdict_search *facts, step_part part,
                                         const host_periods *except)
{
    const host_periods *most = NULL;
    for (size_t i = 0; i < facts->hosts.count; i++) {
        const host_periods *one = &facts->hosts.items[i];
        most = one != except && (most == NULL || one->mean.part_ps[part] > most->mean.part_ps[part])
                   ? one
                   : most;
    }
    return most;
}

/* One host is named if it has twice as much as any other. */
static const host_periods *if_alone(const verdict_search *facts, const host_periods *most, step_part part)
{
    const host_periods *second = host_with_most(facts, part, most);
    return second != NULL && most->mean.part_ps[part] > 2 * second->mean.part_ps[part] ? most
                                                                                       : NULL;
}

void find_input(verdict_search *facts)
{
    /* A straggler's own wait is already counted, as the reason that it is late. */
    const host_periods *most = host_with_most(facts, PART_INPUT, facts->straggler);
    part_spread spread = spread_of(most, PART_INPUT);
    bool is_steady = spread.steady_share >= INPUT_SHARE;
    if (!is_steady &&
        !(spread.later_share >= ONE_OFF_SHARE && most->periods.count >= STEPS_FOR_A_ONE_OFF)) {
        return;
    }
    finding *found = add_finding(
        facts, CAUSE_INPUT, facts->straggler == NULL ? if_alone(facts, most, PART_INPUT) : NULL,
        most->mean.part_ps[PART_INPUT]);
    if (is_steady) {
        finding_write(found->summary, "Steps wait %.3g ms each for input (%.0f%% of the time).",
                      found->ms_per_step, found->percent);
    } else {
        finding_write(found->summary,
                      "Step %lld stalled for %.4g ms waiting for input. With it, input takes "
                      "%.0f%% of the time.",
                      (long long)spread.worst->number, in_ms(spread.worst->part_ps[PART_INPUT]),
                      found->percent);
    }
    give_evidence(found, most, PART_INPUT);
}

void find_checkpoint(verdict_search *facts)
{
    const host_periods *most = host_with_most(facts, PART_CHECKPOINT, NULL);
    double cost_ps = most->mean.part_ps[PART_CHECKPOINT];
    if (!(cost_ps >= STALL_SHARE * most->mean.length_ps)) {
        return;
    }
    finding *found =
        add_finding(facts, CAUSE_CHECKPOINT, if_alone(facts, most, PART_CHECKPOINT), cost_ps);
    finding_write(found->summary,
                  "Training stops for checkpoints: %.3g ms a step on average (%.0f%% of the time).",
                  found->ms_per_step, found->percent);
    give_evidence(found, most, PART_CHECKPOINT);
    if (spread_of(most, PART_CHECKPOINT).notable_count == 1) {
        finding_write(found->evidence,
                      " Only one was captured, so over the whole run the share may be smaller.");
    }
}

void find_compile(verdict_search *facts)
{
    const host_periods *most = host_with_most(facts, PART_COMPILE, NULL);
    part_spread spread = spread_of(most, PART_COMPILE);
    /* TensorFlow traces a function twice at the start, and evaluation is compiled when it first
     * runs. */
    const period *periods = most->periods.items;
    bool only_warms_up = most->periods.count > 2 && periods[0].part_ps[PART_COMPILE] > 0 &&
                         periods[0].part_ps[PART_COMPILE] + periods[1].part_ps[PART_COMPILE] >
                             0.99 * most->mean.part_ps[PART_COMPILE] * (double)most->periods.count;
    if (only_warms_up || !((spread.later_share >= STALL_SHARE && spread.notable_count >= 2) ||
                           spread.later_share >= ONE_OFF_SHARE)) {
        return;
    }
    finding *found = add_finding(facts, CAUSE_COMPILE, if_alone(facts, most, PART_COMPILE),
                                 most->mean.part_ps[PART_COMPILE]);
    finding_write(
        found->summary,
        "Steps after the first are compiled again: %.3g ms a step on average (%.0f%% of the time).",
        found->ms_per_step, found->percent);
    give_evidence(found, most, PART_COMPILE);
}

/* The wait in a typical step, which a few late arrivals do not move. */
static double median_communication_ps(verdict_search *facts, const host_periods *one)
{
    double *values = storage_resize(NULL, 0, one->periods.count * sizeof *values);
    if (values == NULL) {
        facts->failed = true;
        return 0;
    }
    for (size_t i = 0; i < one->periods.count; i++) {
        values[i] = one->periods.items[i].part_ps[PART_COMMUNICATION];
    }

    double median_ps = percentile_of(values, one->periods.count, 50);
    storage_free(values);
    return median_ps;
}

/* NaN if the host has no such counter. */
static double counter_mean(const host_summary *summary, const char *name)
{
    for (size_t i = 0; i < summary->counters.count; i++) {
        const counter_total *total = &summary->counters.items[i];
        if (span_is(summary_name(summary, (name_id)total->name), name)) {
            return total->mean;
        }
    }
    return NAN;
}

/* A process that has a core to itself and leaves it idle is waiting, not adding gradients up. */
static bool leaves_its_core_idle(const host_summary *summary)
{
    enum { BUSY_PERCENT = 75, CROWDED_PERCENT = 15 };
    return counter_mean(summary, "host.process_cpu_percent") < BUSY_PERCENT &&
           counter_mean(summary, "host.run_queue_wait_percent") < CROWDED_PERCENT;
}

/* The host that waits least waits for no other, so its time is that of the exchange itself.
 * On CPUs that includes adding the gradients up, on the cores that also train. */
void find_communication(verdict_search *facts)
{
    const host_periods *least = NULL;
    for (size_t i = 0; i < facts->hosts.count; i++) {
        const host_periods *one = &facts->hosts.items[i];
        if (one->mean.collective_ps > 0 &&
            (least == NULL ||
             one->mean.part_ps[PART_COMMUNICATION] < least->mean.part_ps[PART_COMMUNICATION])) {
            least = one;
        }
    }
    if (least == NULL) {
        return;
    }
    double share = facts->has_device                            ? DEVICE_COMMUNICATION_SHARE
                   : leaves_its_core_idle(least->view->summary) ? IDLE_CPU_COMMUNICATION_SHARE
                                                                : CPU_COMMUNICATION_SHARE;
    if (!(least->mean.part_ps[PART_COMMUNICATION] >= share * facts->period_ps) ||
        median_communication_ps(facts, least) < share / 2 * facts->period_ps) {
        return;
    }
    finding *found =
        add_finding(facts, CAUSE_COMMUNICATION, NULL, least->mean.part_ps[PART_COMMUNICATION]);
    finding_write(
        found->summary,
        "Collectives take %.3g ms a step with no compute beside them (%.0f%% of the time).",
        found->ms_per_step, found->percent);
    give_evidence(found, least, PART_COMMUNICATION);
    if (facts->hosts.count == 1) {
        finding_write(found->evidence,
                      " With one host's profile, waiting for a slow peer looks the same.");
    }
}

static double garbage_collection_ps(const host_periods *one)
{
    const host_summary *summary = one->view->summary;
    for (size_t i = 0; i < summary->totals.count; i++) {
        if (span_is(summary_name(summary, summary->totals.items[i].name), "python_gc")) {
            return summary->totals.items[i].time.total_ps / (double)one->periods.count;
        }
    }
    return 0;
}

static double overhead_ps(const host_periods *one)
{
    return one->mean.part_ps[PART_OTHER] + one->mean.part_ps[PART_IDLE];
}

static void report_starved_device(verdict_search *facts, const host_periods *one)
{
    const host_summary *summary = one->view->summary;
    finding *found = add_finding(facts, CAUSE_HOST, NULL, overhead_ps(one));
    finding_write(
        found->summary,
        "The device waits %.3g ms a step for the host to give it work (%.0f%% of the time).",
        found->ms_per_step, found->percent);
    const device_total *device = &summary->devices.items[0];
    finding_write(found->evidence,
                  "On %.100s, device %.*s ran %.0f kernels a step, of %.3g us each.",
                  one->view->name, NAME_PRINT(summary_name(summary, device->name)),
                  (double)device->kernels / (double)one->periods.count,
                  (double)(device->compute_ps + device->communication_ps) / 1e6 /
                      (double)MAX_OF(device->kernels, 1));
    const name_total *event = largest_event(summary, PART_OTHER, true);
    if (event != NULL) {
        finding_write(found->evidence, " Apart from ops, the host spent most in \"%.*s\": %.4g ms.",
                      NAME_PRINT(summary_name(summary, event->name)), in_ms(event->time.self_ps));
    }
}

void find_host_overhead(verdict_search *facts)
{
    /* The host with least: what only one host loses makes it a straggler. */
    const host_periods *least = &facts->hosts.items[0];
    for (size_t i = 1; i < facts->hosts.count; i++) {
        least = overhead_ps(&facts->hosts.items[i]) < overhead_ps(least) ? &facts->hosts.items[i]
                                                                         : least;
    }
    const host_summary *summary = least->view->summary;
    double idle_ps = least->mean.part_ps[PART_IDLE];
    if (summary->devices.count > 0) {
        if (overhead_ps(least) >= STARVED_DEVICE_SHARE * least->mean.length_ps) {
            report_starved_device(facts, least);
        }
    } else if (garbage_collection_ps(least) >= GARBAGE_COLLECTION_SHARE * least->mean.length_ps) {
        finding *found = add_finding(facts, CAUSE_HOST, NULL,
                                     MIN_OF(garbage_collection_ps(least), least->mean.length_ps));
        finding_write(
            found->summary,
            "Python's garbage collector pauses training for %.3g ms a step (%.0f%% of the time).",
            found->ms_per_step, found->percent);
        finding_write(found->evidence, "See the \"python_gc\" events on %.100s.",
                      least->view->name);
        found->remedy = "Call gc.freeze() after setting up, or raise gc.set_threshold().";
    } else if ((summary->content & HAS_OPS) != 0 && idle_ps >= MIN_UNEXPLAINED_PS &&
               spread_of(least, PART_IDLE).steady_share >= UNEXPLAINED_SHARE) {
        finding *found = add_finding(facts, CAUSE_HOST, NULL, idle_ps);
        finding_write(found->summary,
                      "For %.3g ms a step the framework has nothing to do (%.0f%% of the time): "
                      "the script's own code is running.",
                      found->ms_per_step, found->percent);
        give_evidence(found, least, PART_IDLE);
        finding_write(found->evidence,
                      " If that code loads data, a scope called \"input\" around it will say so.");
    }
}
