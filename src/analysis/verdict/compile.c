#include "analysis/verdict/compile.h"

#include "analysis/verdict/parts.h"

bool compile_test(verdict_search *search, finding *found)
{
    const host_periods *most = host_with_most(search, PART_COMPILE, NULL);
    part_spread spread = spread_of(most, PART_COMPILE);
    /* TensorFlow traces a function twice at the start, and evaluation is compiled when it first
     * runs. */
    const period *periods = most->periods.items;
    bool only_warms_up = most->periods.count > 2 && periods[0].part_ps[PART_COMPILE] > 0 &&
                         periods[0].part_ps[PART_COMPILE] + periods[1].part_ps[PART_COMPILE] >
                             0.99 * most->mean.part_ps[PART_COMPILE] * (double)most->periods.count;
    if (only_warms_up || !((spread.later_share >= STALL_SHARE && spread.notable_count >= 2) ||
                           spread.later_share >= ONE_OFF_SHARE)) {
        return false;
    }
    return finding_set(found, search, most, if_alone(search, most, PART_COMPILE),
                       most->mean.part_ps[PART_COMPILE]);
}

void compile_evidence(verdict_search *search, finding *found)
{
    (void)search;
    finding_write(
        found->summary,
        "Steps after the first are compiled again: %.3g ms a step on average (%.0f%% of the time).",
        found->ms_per_step, found->percent);
    give_evidence(found, found->subject, PART_COMPILE);
}
