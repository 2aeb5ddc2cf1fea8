#include "analysis/verdict/straggler.h"

#include "analysis/common/combined.h"
#include "analysis/common/statistics.h"
#include "model/order.h"

/* A host's own checkpoints and compiles hold the others up too, but have rules of their own. */
static double slack_ps(const period *one)
{
    return one->collective_ps + one->part_ps[PART_CHECKPOINT] + one->part_ps[PART_COMPILE];
}

static bool waits_less(const void *context, uint32_t left, uint32_t right)
{
    const host_periods *hosts = context;
    return slack_ps(&hosts[left].mean) < slack_ps(&hosts[right].mean);
}

typedef struct comparison {
    moments excess; /* Of the peer's wait over the suspect's, in the same step. */
    size_t behind_count;
    int64_t worst_number;
    double worst_ps;
} comparison;

/* Steps are paired by number where the hosts have numbers in common, and else in order. */
static comparison compare_waits(const host_periods *suspect, const host_periods *peer)
{
    size_t i = 0;
    size_t j = 0;
    const period *ours = suspect->periods.items;
    const period *theirs = peer->periods.items;
    while (i < suspect->periods.count && ours[i].number != theirs[0].number) {
        i++;
    }
    while (j < peer->periods.count && theirs[j].number != ours[0].number) {
        j++;
    }
    bool skips_ours = i < suspect->periods.count && (i <= j || j == peer->periods.count);
    j = skips_ours || j == peer->periods.count ? 0 : j;
    i = skips_ours ? i : 0;
    comparison result = {0};
    for (; i < suspect->periods.count && j < peer->periods.count; i++, j++) {
        double excess_ps = slack_ps(&theirs[j]) - slack_ps(&ours[i]);
        moments_add(&result.excess, excess_ps);
        result.behind_count += excess_ps > 0;
        if (excess_ps > result.worst_ps) {
            result.worst_ps = excess_ps;
            result.worst_number = ours[i].number;
        }
    }
    return result;
}

/* Self time in each step by name. All step markers count as one name, the empty one. */
static void add_own_times(combined_totals *all, const host_periods *one, double sign)
{
    const host_summary *summary = one->view->summary;
    for (size_t i = 0; i < summary->totals.count; i++) {
        const name_total *total = &summary->totals.items[i];
        if (total->role != ROLE_BOOKKEEPING && total->part != PART_COMMUNICATION &&
            !total->is_uncounted) {
            span name = total->is_step ? SPAN("") : summary_name(summary, total->name);
            time_total share = {0, 0, sign * total->time.self_ps / (double)one->periods.count};
            combined_add(all, (combined_total){name, SPAN(""), false, share, total});
        }
    }
}

static void say_what_it_did(verdict_search *search, finding *found, const host_periods *peer,
                            double excess_ps)
{
    combined_totals all = {0};
    add_own_times(&all, search->straggler, 1);
    add_own_times(&all, peer, -1);
    const combined_total *most = NULL;
    for (size_t i = 0; i < all.rows.count; i++) {
        most = most == NULL || all.rows.items[i].time.self_ps > most->time.self_ps
                   ? &all.rows.items[i]
                   : most;
    }
    double input_ps = search->straggler->mean.part_ps[PART_INPUT] - peer->mean.part_ps[PART_INPUT];
    if (input_ps > excess_ps / 2) {
        finding_write(found->summary, " It waits %.3g ms a step longer for input.",
                      in_ms(input_ps));
        found->remedy_of = "input";
    } else if (most != NULL && most->name.size > 0 && most->time.self_ps > excess_ps / 4) {
        finding_write(found->summary, " It spends %.3g ms a step longer in \"%.*s\".",
                      in_ms(most->time.self_ps), NAME_PRINT(most->name));
    } else if (search->straggler->mean.part_ps[PART_COMPUTE] - peer->mean.part_ps[PART_COMPUTE] >
               excess_ps / 2) {
        finding_write(found->summary, " Its compute is slower throughout.");
    } else {
        finding_write(found->summary, " It spends that time outside any recorded scope or op.");
    }
    search->failed |= all.failed;
    combined_release(&all);
}

static bool judge(verdict_search *search, finding *found, const host_periods *suspect,
                  const host_periods *peer)
{
    comparison waits = compare_waits(suspect, peer);
    double excess_ps = MIN_OF(waits.excess.mean, peer->mean.collective_ps);
    double share = excess_ps / search->period_ps;
    /* Hosts that are late by turns are noise. A large lead needs less proof. */
    double needed_errors = share >= 2 * STRAGGLER_SHARE ? 2 : 4;
    if (share < STRAGGLER_SHARE ||
        !(excess_ps >= needed_errors * moments_standard_error(&waits.excess))) {
        return false;
    }
    search->straggler = suspect;
    found->peer = peer;
    return finding_set(found, search, suspect, suspect, excess_ps);
}

void straggler_evidence(verdict_search *search, finding *found)
{
    const host_periods *suspect = found->subject;
    const host_periods *peer = found->peer;
    comparison waits = compare_waits(suspect, peer);
    finding_write(found->summary,
                  "%.100s holds the other hosts up by %.3g ms a step (%.0f%% of the time).",
                  found->host_name, found->ms_per_step, found->percent);
    say_what_it_did(search, found, peer, found->ms_per_step * (double)PS_PER_MS);
    finding_write(
        found->evidence,
        "It is in collectives for %.3g ms a step, and %.100s for %.3g ms. It came later in "
        "%zu of %.0f steps, most in step %lld (%.3g ms).",
        in_ms(suspect->mean.collective_ps), peer->view->name, in_ms(peer->mean.collective_ps),
        waits.behind_count, waits.excess.count, (long long)waits.worst_number,
        in_ms(waits.worst_ps));
}

bool straggler_test(verdict_search *search, finding *found)
{
    uint32_t *order = order_by(search->hosts.count, waits_less, search->hosts.items);
    size_t count = 0;
    /* A host that records no collective, such as an evaluator, is not in the race. */
    for (size_t i = 0; order != NULL && i < search->hosts.count; i++) {
        if (search->hosts.items[order[i]].mean.collective_ps > 0) {
            order[count++] = order[i];
        }
    }
    bool is_found = count >= 2 && judge(search, found, &search->hosts.items[order[0]],
                                        &search->hosts.items[order[(count + 1) / 2]]);
    search->failed |= order == NULL;
    storage_free(order);
    return is_found;
}
