#include "analysis/verdict/ranks/communication.h"

#include "analysis/common/matching.h"
#include "analysis/verdict/parts.h"
#include "analysis/verdict/ranks/lateness.h"

/* On CPUs the exchange copies and adds on the cores that also train, so it is a loss only if it
 * takes most of the step, or a good part of it while those cores are idle. */
#define CPU_SHARE 0.6
#define IDLE_CPU_SHARE 0.4

typedef struct exposure {
    const host_periods *least; /* The host that waits least. */
    double mean_ps;
    double median_ps;
} exposure;

/* In each step the host that waits least waits for no other. */
static exposure find_exposure(verdict_search *search)
{
    paired_steps steps = paired_steps_find(search);
    exposure found = {0};
    double *values = storage_resize(NULL, 0, (steps.count + 1) * sizeof *values);
    search->failed |= values == NULL;
    for (size_t i = 0; values != NULL && i < steps.count; i++) {
        values[i] = INFINITY;
        for (size_t host = 0; host < steps.hosts.count; host++) {
            values[i] =
                fmin(values[i], paired_period(&steps, i, host)->part_ps[PART_COMMUNICATION]);
        }
        found.mean_ps += values[i] / (double)steps.count;
    }
    for (size_t host = 0; values != NULL && steps.count > 0 && host < steps.hosts.count; host++) {
        const host_periods *one = steps.hosts.items[host];
        if (found.least == NULL ||
            one->mean.part_ps[PART_COMMUNICATION] < found.least->mean.part_ps[PART_COMMUNICATION]) {
            found.least = one;
        }
    }
    found.median_ps = found.least == NULL ? 0 : percentile_of(values, steps.count, 50);
    storage_free(values);
    paired_steps_release(&steps);
    return found;
}

/* A step has many collectives, each with a last host of its own, and a pipeline's stages all wait
 * while it fills. So even the host that waits least has some waiting. Gives its mean step's
 * transfer by the matches, or infinity if they do not tell. */
static double matched_transfer_ps(verdict_search *search, const host_periods *one)
{
    matching all;
    if (!matching_make(search->views.items, search->views.count, &all)) {
        search->failed = true;
        matching_release(&all);
        return INFINITY;
    }
    const host_summary *summary = one->view->summary;
    size_t host = (size_t)(one->view - search->views.items);
    double transfer_ps = 0;
    double steps = 0;
    int64_t latest_step = EXCHANGE_NO_STEP;
    for (size_t i = 0; i < summary->exchanges.count; i++) {
        const exchange *own = &summary->exchanges.items[i];
        const match *found = matching_of(&all, host, i);
        if (own->step_number == EXCHANGE_NO_STEP) {
            continue;
        }
        int64_t blocked_ps = own->end_ps - own->blocks_ps;
        /* A receive without its send is mostly a wait for the stage before. */
        bool is_unknown_wait = found->member_count == 1 && exchange_is_message(own);
        transfer_ps +=
            is_unknown_wait
                ? 0
                : (double)MIN_OF(blocked_ps - matching_wait_ps(&all, host, i), found->transfer_ps);
        steps += own->step_number != latest_step;
        latest_step = own->step_number;
    }
    matching_release(&all);
    /* The last step may be unfinished. */
    return steps > 1 ? transfer_ps / (steps - 1) : INFINITY;
}

/* A process that has a core to itself and leaves it idle is waiting, not adding gradients up. */
static bool leaves_its_core_idle(const host_periods *one)
{
    enum { BUSY_PERCENT = 75, CROWDED_PERCENT = 15 };
    return counter_mean(one, "host.process_cpu_percent") < BUSY_PERCENT &&
           100 * crowding_of(one) < CROWDED_PERCENT;
}

bool communication_test(verdict_search *search, finding *found)
{
    exposure exposed = find_exposure(search);
    /* A few slow steps are a pause somewhere, and not the links. */
    if (exposed.least == NULL || exposed.median_ps < exposed.mean_ps / 3) {
        return false;
    }
    double cost_ps = search->hosts.count == 1
                         ? exposed.mean_ps
                         : fmin(exposed.mean_ps, matched_transfer_ps(search, exposed.least));
    double least_share = search->has_device                    ? 0
                         : leaves_its_core_idle(exposed.least) ? IDLE_CPU_SHARE
                                                               : CPU_SHARE;
    return cost_ps >= least_share * search->period_ps &&
           finding_set(found, search, exposed.least, NULL, cost_ps * work_scale(search));
}

void communication_evidence(verdict_search *search, finding *found)
{
    finding_write(found->summary, "Collectives take " COST " with no compute beside them.",
                  COST_OF(found));
    give_evidence(found, found->subject, PART_COMMUNICATION);
    if (search->hosts.count == 1) {
        finding_write(found->evidence,
                      " With one host's profile, waiting for a slow peer looks the same.");
    }
    /* What helps gradients does nothing for activations. */
    const host_summary *summary = found->subject->view->summary;
    double by_kind_ps[COLLECTIVE_KIND_COUNT + 1] = {0};
    double all_ps = 0;
    for (size_t i = 0; i < summary->exchanges.count; i++) {
        const exchange *one = &summary->exchanges.items[i];
        by_kind_ps[one->kind] += (double)(one->end_ps - one->blocks_ps);
        all_ps += (double)(one->end_ps - one->blocks_ps);
    }
    if (2 * by_kind_ps[COLLECTIVE_ALL_TO_ALL] > all_ps) {
        found->remedy = "Overlap the all-to-all with another microbatch's compute, keep its group "
                        "within one machine, or send in lower precision.";
    } else if (2 * (by_kind_ps[COLLECTIVE_SEND] + by_kind_ps[COLLECTIVE_RECV]) > all_ps) {
        found->remedy = "Use more microbatches or an interleaved schedule, cut the model where its "
                        "activations are small, or send them in lower precision.";
    } else if (2 * (by_kind_ps[COLLECTIVE_ALL_GATHER] + by_kind_ps[COLLECTIVE_REDUCE_SCATTER]) >
               all_ps) {
        found->remedy =
            "Prefetch the next layer's parameters, shard within a machine and replicate "
            "across machines, gather in lower precision, or use a larger batch for each "
            "device.";
    }
}
