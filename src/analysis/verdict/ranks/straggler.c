#include "analysis/verdict/ranks/straggler.h"

#include "analysis/verdict/ranks/lateness.h"

/* Against the host in the middle, whose pace the others would then keep. */
static lag find_lag(verdict_search *search)
{
    paired_steps steps = paired_steps_find(search);
    lag behind = lag_find(search, &steps, (steps.hosts.count + 1) / 2);
    paired_steps_release(&steps);
    return behind;
}

bool straggler_test(verdict_search *search, finding *found)
{
    lag behind = pipeline_microbatches(search) > 0 ? (lag){0} : find_lag(search);
    if (behind.late == NULL) {
        return false;
    }
    delay reason = delay_find(search, &behind);
    double cost_ps =
        lag_cost_ps(&behind, reason) * (reason.kind <= DELAY_CODE ? 1 : work_scale(search));
    if (!lag_is_a_fault(search, &behind, reason) || !(cost_ps > LISTED_SHARE * search->pace_ps)) {
        return false;
    }
    search->straggler = behind.late;
    found->peer = behind.peer;
    return finding_set(found, search, behind.late, behind.late, cost_ps);
}

void straggler_evidence(verdict_search *search, finding *found)
{
    lag behind = find_lag(search);
    if (behind.late == NULL) {
        return;
    }
    finding_write(found->summary, "%.100s holds the other hosts up by " COST ".", found->host_name,
                  COST_OF(found));
    delay reason = delay_find(search, &behind);
    delay_describe(found, &behind, reason);
    if (reason.kind == DELAY_MORE_WORK) {
        found->remedy =
            "Share that rank's extra work among all of them, or give it less of the data.";
    } else if (reason.kind == DELAY_COMPUTE) {
        found->remedy =
            "Compare its batches with the others' in size and length. If they are alike, "
            "the device or the core is slower: look for heat, a power limit or a "
            "neighbour, and only then replace the machine.";
    } else if (reason.kind == DELAY_UNKNOWN) {
        found->remedy =
            "Capture with ops (`stepscope capture --steps 10`) to see whether it has more "
            "work than the others, or is slower at the same.";
    }
    finding_write(found->evidence,
                  "It waits in collectives for " MS " a step, and %.100s for " MS
                  ". It came later in %zu of %.0f steps, most in step %lld (" MS ").",
                  in_ms(behind.late->mean.part_ps[PART_COMMUNICATION]), behind.peer->view->name,
                  in_ms(behind.peer->mean.part_ps[PART_COMMUNICATION]), behind.behind_count,
                  behind.excess.count, (long long)behind.worst_number, in_ms(behind.worst_ps));
}
