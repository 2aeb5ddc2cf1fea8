#include "analysis/verdict/parts.h"

#include "analysis/verdict/owner_causes.h"

part_spread spread_of(const host_periods *one, step_part part)
{
    const period *periods = one->periods.items;
    part_spread spread = {.worst = &periods[0]};
    for (size_t i = 0; i < one->periods.count; i++) {
        spread.worst =
            periods[i].part_ps[part] > spread.worst->part_ps[part] ? &periods[i] : spread.worst;
        spread.notable_count += periods[i].part_ps[part] > LOSS_SHARE * periods[i].length_ps;
    }
    double part_ps = one->mean.part_ps[part] * (double)one->periods.count;
    double length_ps = one->mean.length_ps * (double)one->periods.count;
    spread.steady_share =
        ratio_of(part_ps - spread.worst->part_ps[part], length_ps - spread.worst->length_ps);
    spread.later_share =
        ratio_of(part_ps - periods[0].part_ps[part], length_ps - periods[0].length_ps);
    return spread;
}

static const name_total *largest_event(const host_summary *summary, step_part part)
{
    const name_total *largest = NULL;
    for (size_t i = 0; i < summary->totals.count; i++) {
        const name_total *total = &summary->totals.items[i];
        if (total->part == part && total->role != ROLE_BOOKKEEPING && !total->is_step &&
            (largest == NULL || total->time.total_ps > largest->time.total_ps)) {
            largest = total;
        }
    }
    return largest;
}

void give_evidence(finding *found, const host_periods *one, step_part part)
{
    part_spread spread = spread_of(one, part);
    finding_write(found->evidence,
                  "On %.100s it took over a tenth of %zu of %zu steps, most in step %lld (" MS ").",
                  one->view->name, spread.notable_count, one->periods.count,
                  (long long)spread.worst->number, in_ms(spread.worst->part_ps[part]));
    const host_summary *summary = one->view->summary;
    const named_owner *owner = largest_name_of(summary, found->owner);
    const name_total *event = largest_event(summary, part);
    if (owner != NULL) {
        finding_write(found->evidence, " The largest event is \"%.*s\": " MS " a step.",
                      NAME_PRINT(summary_name(summary, owner->name)), in_ms(owner->time_ps));
    } else if (event != NULL) {
        finding_write(found->evidence, " The largest such event in the capture is \"%.*s\".",
                      NAME_PRINT(summary_name(summary, event->name)));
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

static bool is_steady(const host_periods *one)
{
    return spread_of(one, PART_INPUT).steady_share * one->mean.length_ps >
               one->mean.part_ps[PART_INPUT] / 2 ||
           one->balance.owned_ps[OWNER_INPUT] > 2 * one->mean.part_ps[PART_INPUT];
}

/* Among a few steps, one stall shows no pattern, and only the others count. */
static double input_cost(verdict_search *search, const host_periods *one, const finding *found)
{
    (void)search;
    (void)found;
    return is_steady(one) || one->periods.count >= STEPS_FOR_A_ONE_OFF
               ? one->balance.owned_ps[OWNER_INPUT]
               : spread_of(one, PART_INPUT).steady_share * one->balance.pace_ps;
}

bool input_test(verdict_search *search, finding *found)
{
    return finding_of_costliest_host(found, search, input_cost);
}

void input_evidence(verdict_search *search, finding *found)
{
    (void)search;
    const host_periods *most = found->subject;
    part_spread spread = spread_of(most, PART_INPUT);
    if (is_steady(most) || most->periods.count < STEPS_FOR_A_ONE_OFF) {
        finding_write(found->summary, "Steps wait " MS " each for input (%.0f%% of the time).",
                      found->ms_per_step, found->percent);
    } else {
        finding_write(found->summary,
                      "Step %lld stalled for " MS " waiting for input. With it, input takes "
                      "%.0f%% of the time.",
                      (long long)spread.worst->number, in_ms(spread.worst->part_ps[PART_INPUT]),
                      found->percent);
    }
    give_evidence(found, most, PART_INPUT);
}

bool checkpoint_test(verdict_search *search, finding *found)
{
    const host_periods *most = host_with_most(search, PART_CHECKPOINT, NULL);
    return finding_set(found, search, most, if_alone(search, most, PART_CHECKPOINT),
                       most->balance.owned_ps[OWNER_CHECKPOINT]);
}

void checkpoint_evidence(verdict_search *search, finding *found)
{
    (void)search;
    const host_periods *most = found->subject;
    finding_write(found->summary,
                  "Training stops for checkpoints: " MS " a step on average (%.0f%% of the time).",
                  found->ms_per_step, found->percent);
    give_evidence(found, most, PART_CHECKPOINT);
    if (spread_of(most, PART_CHECKPOINT).notable_count == 1) {
        finding_write(found->evidence,
                      " Only one was captured, so over the whole run the share may be smaller.");
    }
}
