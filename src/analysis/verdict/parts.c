#include "analysis/verdict/parts.h"

#include "analysis/common/statistics.h"

/* Python's own overhead is about this much in every framework, and is no fault of the job. */
#define MIN_UNEXPLAINED_PS (10.0 * PS_PER_MS)

part_spread spread_of(const host_periods *one, step_part part)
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
    spread.later_share =
        ratio_of(part_ps - periods[0].part_ps[part], length_ps - periods[0].length_ps);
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

void give_evidence(finding *found, const host_periods *one, step_part part)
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

const host_periods *host_with_most(const verdict_search *search, step_part part,
                                   const host_periods *except)
{
    const host_periods *most = NULL;
    for (size_t i = 0; i < search->hosts.count; i++) {
        const host_periods *one = &search->hosts.items[i];
        most = one != except && (most == NULL || one->mean.part_ps[part] > most->mean.part_ps[part])
                   ? one
                   : most;
    }
    return most;
}

const host_periods *if_alone(const verdict_search *search, const host_periods *most, step_part part)
{
    const host_periods *second = host_with_most(search, part, most);
    return second != NULL && most->mean.part_ps[part] > 2 * second->mean.part_ps[part] ? most
                                                                                       : NULL;
}

bool input_test(verdict_search *search, finding *found)
{
    /* A straggler's own wait is already counted, as the reason that it is late. */
    const host_periods *most = host_with_most(search, PART_INPUT, search->straggler);
    part_spread spread = spread_of(most, PART_INPUT);
    return (spread.steady_share >= INPUT_SHARE ||
            (spread.later_share >= ONE_OFF_SHARE && most->periods.count >= STEPS_FOR_A_ONE_OFF)) &&
           finding_set(found, search, most,
                       search->straggler == NULL ? if_alone(search, most, PART_INPUT) : NULL,
                       most->mean.part_ps[PART_INPUT]);
}

void input_evidence(verdict_search *search, finding *found)
{
    (void)search;
    const host_periods *most = found->subject;
    part_spread spread = spread_of(most, PART_INPUT);
    if (spread.steady_share >= INPUT_SHARE) {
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

bool checkpoint_test(verdict_search *search, finding *found)
{
    const host_periods *most = host_with_most(search, PART_CHECKPOINT, NULL);
    double cost_ps = most->mean.part_ps[PART_CHECKPOINT];
    return cost_ps >= STALL_SHARE * most->mean.length_ps &&
           finding_set(found, search, most, if_alone(search, most, PART_CHECKPOINT), cost_ps);
}

void checkpoint_evidence(verdict_search *search, finding *found)
{
    (void)search;
    const host_periods *most = found->subject;
    finding_write(found->summary,
                  "Training stops for checkpoints: %.3g ms a step on average (%.0f%% of the time).",
                  found->ms_per_step, found->percent);
    give_evidence(found, most, PART_CHECKPOINT);
    if (spread_of(most, PART_CHECKPOINT).notable_count == 1) {
        finding_write(found->evidence,
                      " Only one was captured, so over the whole run the share may be smaller.");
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

/* What only one host loses makes it a straggler. */
static const host_periods *host_with_least_overhead(const verdict_search *search)
{
    const host_periods *least = &search->hosts.items[0];
    for (size_t i = 1; i < search->hosts.count; i++) {
        least = overhead_ps(&search->hosts.items[i]) < overhead_ps(least) ? &search->hosts.items[i]
                                                                          : least;
    }
    return least;
}

bool starved_device_test(verdict_search *search, finding *found)
{
    const host_periods *least = host_with_least_overhead(search);
    return least->view->summary->devices.count > 0 &&
           overhead_ps(least) >= STARVED_DEVICE_SHARE * least->mean.length_ps &&
           finding_set(found, search, least, NULL, overhead_ps(least));
}

void starved_device_evidence(verdict_search *search, finding *found)
{
    (void)search;
    const host_periods *one = found->subject;
    const host_summary *summary = one->view->summary;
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

static bool collects_much_garbage(const host_periods *one)
{
    return garbage_collection_ps(one) >= GARBAGE_COLLECTION_SHARE * one->mean.length_ps;
}

bool garbage_collection_test(verdict_search *search, finding *found)
{
    const host_periods *least = host_with_least_overhead(search);
    return least->view->summary->devices.count == 0 && collects_much_garbage(least) &&
           finding_set(found, search, least, NULL,
                       MIN_OF(garbage_collection_ps(least), least->mean.length_ps));
}

void garbage_collection_evidence(verdict_search *search, finding *found)
{
    (void)search;
    finding_write(
        found->summary,
        "Python's garbage collector pauses training for %.3g ms a step (%.0f%% of the time).",
        found->ms_per_step, found->percent);
    finding_write(found->evidence, "See the \"python_gc\" events on %.100s.",
                  found->subject->view->name);
}

bool idle_framework_test(verdict_search *search, finding *found)
{
    const host_periods *least = host_with_least_overhead(search);
    const host_summary *summary = least->view->summary;
    double idle_ps = least->mean.part_ps[PART_IDLE];
    return summary->devices.count == 0 && !collects_much_garbage(least) &&
           (summary->content & HAS_OPS) != 0 && idle_ps >= MIN_UNEXPLAINED_PS &&
           spread_of(least, PART_IDLE).steady_share >= UNEXPLAINED_SHARE &&
           finding_set(found, search, least, NULL, idle_ps);
}

void idle_framework_evidence(verdict_search *search, finding *found)
{
    (void)search;
    finding_write(found->summary,
                  "For %.3g ms a step the framework has nothing to do (%.0f%% of the time): "
                  "the script's own code is running.",
                  found->ms_per_step, found->percent);
    give_evidence(found, found->subject, PART_IDLE);
    finding_write(found->evidence,
                  " If that code loads data, a scope called \"input\" around it will say so.");
}
