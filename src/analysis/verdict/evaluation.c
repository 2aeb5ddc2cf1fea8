#include "analysis/verdict/evaluation.h"

bool evaluation_test(verdict_search *search, finding *found)
{
    const host_periods *most = &search->hosts.items[0];
    for (size_t i = 1; i < search->hosts.count; i++) {
        const host_periods *one = &search->hosts.items[i];
        most = one->mean.evaluation_ps > most->mean.evaluation_ps ? one : most;
    }
    return finding_set(found, search, most, NULL, most->mean.evaluation_ps);
}

void evaluation_evidence(verdict_search *search, finding *found)
{
    (void)search;
    const host_periods *one = found->subject;
    size_t count = 0;
    double total_ps = 0;
    for (size_t i = 0; i < one->periods.count; i++) {
        count += one->periods.items[i].evaluation_ps > 0;
        total_ps += one->periods.items[i].evaluation_ps;
    }
    finding_write(found->summary,
                  "Training stops for evaluation: " MS " a step on average (%.0f%% of the time).",
                  found->ms_per_step, found->percent);
    finding_write(found->evidence,
                  "On %.100s it followed %zu of %zu steps, and took " MS " each time.",
                  one->view->name, count, one->periods.count, in_ms(total_ps / (double)count));
    if (count == 1) {
        finding_write(found->evidence,
                      " Only one was captured, so over the whole run the share may be smaller.");
    }
}
