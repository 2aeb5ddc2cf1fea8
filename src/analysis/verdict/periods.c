#include "analysis/verdict/periods.h"

#include <stdlib.h>

static void add_step(period *sum, const step *one, bool is_evaluation, double weight)
{
    double length_ps = weight * (double)(one->duration_ps + step_after_total_ps(one));
    sum->length_ps += length_ps;
    sum->evaluation_ps += is_evaluation
                              ? length_ps - weight * (double)(one->part_ps[PART_CHECKPOINT] +
                                                              one->after_ps[PART_CHECKPOINT])
                              : 0;
    sum->collective_ps += weight * (double)one->collective_ps;
    for (size_t part = 0; part < PART_COUNT; part++) {
        double part_ps = weight * (double)(one->part_ps[part] + one->after_ps[part]);
        sum->part_ps[part] += part_ps;
        bool is_work = part == PART_COMPUTE || part >= PART_OTHER;
        sum->evaluation_work_ps += is_evaluation && is_work ? part_ps : 0;
    }
}

static bool find_periods(host_periods *out)
{
    const host_summary *summary = out->view->summary;
    uint32_t series = host_summary_main_series(summary);
    const step *steps = summary_paced_steps(summary);
    double count = 0;
    for (size_t i = 0; i < summary->steps.count; i++) {
        count += step_counts(&steps[i]) && steps[i].series == series;
    }
    int64_t covered_ps = INT64_MAX;
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &steps[i];
        int64_t end_ps = one->start_ps + one->duration_ps;
        bool starts_period = one->series == series;
        /* Steps of another series count where they lie between those of the main one. */
        bool lies_between = out->periods.count > 0 && one->start_ps >= covered_ps &&
                            (i + 1 == summary->steps.count || end_ps <= steps[i + 1].start_ps);
        covered_ps = starts_period && one->doubt != 0 ? INT64_MAX : covered_ps;
        if (!step_counts(one) || !(starts_period || lies_between)) {
            continue;
        }
        if (starts_period && !column_push(&out->periods, (period){.number = one->number})) {
            return false;
        }
        bool is_evaluation = !starts_period && summary_series_is_evaluation(summary, one->series);
        add_step(&out->periods.items[out->periods.count - 1], one, is_evaluation, 1);
        add_step(&out->mean, one, is_evaluation, 1 / count);
        covered_ps = end_ps;
    }
    return true;
}

bool periods_find(const host_view *views, size_t count, period_list *out)
{
    for (size_t i = 0; i < count; i++) {
        host_periods found = {.view = &views[i]};
        bool done = find_periods(&found);
        if (!done || (found.periods.count > 0 && !array_push(out, found))) {
            column_release(&found.periods);
            return false;
        }
    }
    return true;
}

void periods_release(period_list *hosts)
{
    for (size_t i = 0; i < hosts->count; i++) {
        column_release(&hosts->items[i].periods);
    }
    free(hosts->items);
    *hosts = (period_list){0};
}
