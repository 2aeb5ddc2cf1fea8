#include "analysis/verdict/communication.h"

#include "analysis/common/statistics.h"
#include "analysis/verdict/parts.h"

/* The wait in a typical step, which a few late arrivals do not move. */
static double median_communication_ps(verdict_search *search, const host_periods *one)
{
    double *values = storage_resize(NULL, 0, one->periods.count * sizeof *values);
    if (values == NULL) {
        search->failed = true;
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
bool communication_test(verdict_search *search, finding *found)
{
    const host_periods *least = NULL;
    for (size_t i = 0; i < search->hosts.count; i++) {
        const host_periods *one = &search->hosts.items[i];
        if (one->mean.collective_ps > 0 &&
            (least == NULL ||
             one->mean.part_ps[PART_COMMUNICATION] < least->mean.part_ps[PART_COMMUNICATION])) {
            least = one;
        }
    }
    if (least == NULL) {
        return false;
    }
    double share = search->has_device                           ? DEVICE_COMMUNICATION_SHARE
                   : leaves_its_core_idle(least->view->summary) ? IDLE_CPU_COMMUNICATION_SHARE
                                                                : CPU_COMMUNICATION_SHARE;
    if (!(least->mean.part_ps[PART_COMMUNICATION] >= share * search->period_ps) ||
        median_communication_ps(search, least) < share / 2 * search->period_ps) {
        return false;
    }
    return finding_set(found, search, least, NULL, least->mean.part_ps[PART_COMMUNICATION]);
}

void communication_evidence(verdict_search *search, finding *found)
{
    finding_write(
        found->summary,
        "Collectives take %.3g ms a step with no compute beside them (%.0f%% of the time).",
        found->ms_per_step, found->percent);
    give_evidence(found, found->subject, PART_COMMUNICATION);
    if (search->hosts.count == 1) {
        finding_write(found->evidence,
                      " With one host's profile, waiting for a slow peer looks the same.");
    }
}
