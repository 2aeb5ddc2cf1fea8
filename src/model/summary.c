#include "model/summary.h"
#include "model/order.h"

#include <stdlib.h>
#include <strings.h>

static void free_part(host_summary *part)
{
    if (part != NULL) {
        host_summary_release(part);
        free(part);
    }
}

void host_summary_release(host_summary *summary)
{
    names_release(&summary->names);
    column_release(&summary->series);
    column_release(&summary->steps);
    column_release(&summary->paced);
    column_release(&summary->named_owners);
    column_release(&summary->totals);
    column_release(&summary->ops);
    column_release(&summary->devices);
    column_release(&summary->core_steps);
    column_release(&summary->open_scopes);
    column_release(&summary->counters);
    column_release(&summary->stage_waits);
    column_release(&summary->environment);
    column_release(&summary->warnings);
    column_release(&summary->collectives);
    column_release(&summary->exchanges);
    column_release(&summary->frames);
    column_release(&summary->stacks);
    free_part(summary->with_ops);
    free_part(summary->after_ops);
    *summary = (host_summary){0};
}

span summary_fact_value(const host_summary *summary, const char *key)
{
    for (size_t i = 0; i < summary->environment.count; i++) {
        if (span_is(summary_name(summary, summary->environment.items[i].key), key)) {
            return summary_name(summary, summary->environment.items[i].value);
        }
    }
    return SPAN("");
}

framework summary_framework(const host_summary *summary)
{
    span name = summary_fact_value(summary, FACT_FRAMEWORK);
    framework found = summary->facts.framework;
    for (framework which = FRAMEWORK_TENSORFLOW; which < FRAMEWORK_COUNT; which++) {
        bool is_named = name.size > 0 && strcasecmp(name.data, framework_name(which)) == 0;
        found = found == FRAMEWORK_UNKNOWN && is_named ? which : found;
    }
    return found;
}

bool summary_has_accelerator(const host_summary *summary)
{
    return summary->devices.count > 0 || summary_fact_value(summary, FACT_ACCELERATOR).size > 0;
}

const host_summary *summary_for_split(const host_summary *summary)
{
    if (summary->with_ops == NULL) {
        return summary;
    }
    return host_summary_main_series(summary->with_ops) != NO_INDEX ? summary->with_ops
                                                                   : summary->after_ops;
}

static bool starts_earlier(const void *items, size_t index, const void *key)
{
    return ((const step *)items)[index].start_ps < *(const int64_t *)key;
}

size_t summary_first_step_from(const host_summary *summary, int64_t time_ps)
{
    return lower_bound(summary->steps.items, summary->steps.count, &time_ps, starts_earlier);
}

static bool has_whole_step(const host_summary *summary)
{
    size_t index = 0;
    while (index < summary->steps.count && summary->steps.items[index].cut != 0) {
        index++;
    }
    return index < summary->steps.count;
}

uint32_t host_summary_main_series(const host_summary *summary)
{
    if (summary->series.count == 1) {
        return has_whole_step(summary) ? 0 : NO_INDEX;
    }
    /* A job has a few series. Where a file has thousands, the first ones will do. */
    double total_ps[64] = {0};
    size_t count[ARRAY_COUNT(total_ps)] = {0};
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        if (one->cut == 0 && one->series < ARRAY_COUNT(total_ps)) {
            total_ps[one->series] += (double)one->duration_ps;
            count[one->series]++;
        }
    }
    uint32_t best = NO_INDEX;
    for (uint32_t i = 0; i < ARRAY_COUNT(total_ps); i++) {
        /* An epoch that is marked as a step is hardly longer than the many steps in it. */
        bool wins =
            best == NO_INDEX || (count[i] > count[best] ? total_ps[i] * 1.5 > total_ps[best]
                                                        : total_ps[i] > total_ps[best] * 1.5);
        if (count[i] > 0 && best != NO_INDEX &&
            summary_series_is_evaluation(summary, i) !=
                summary_series_is_evaluation(summary, best)) {
            wins = summary_series_is_evaluation(summary, best);
        }
        best = count[i] > 0 && wins ? i : best;
    }
    return best;
}
