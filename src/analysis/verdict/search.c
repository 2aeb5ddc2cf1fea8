#include "analysis/verdict/search.h"

#include "analysis/verdict/balance.h"

#include <stdlib.h>

/* NULL if the host has no such steps. */
static const host_summary *summary_of(const host_summary *whole, search_extent extent)
{
    if (extent == SEARCH_ALL_STEPS) {
        return whole;
    }
    const host_summary *split = summary_for_split(whole);
    return extent == SEARCH_SPLIT_STEPS ? split
           : split == whole->with_ops   ? whole->after_ops
                                        : NULL;
}

verdict_search search_begin(const tool_input *input, search_extent extent)
{
    verdict_search search = {.input = input};
    FOR_EACH_HOST(view, input)
    {
        host_view narrowed = *view;
        narrowed.summary = summary_of(view->summary, extent);
        search.failed |= narrowed.summary != NULL && !array_push(&search.views, narrowed);
    }
    search.failed |= !periods_find(search.views.items, search.views.count, &search.hosts);
    for (size_t i = 0; i < search.hosts.count; i++) {
        host_periods *one = &search.hosts.items[i];
        balance_make(one);
        search.pace_ps += one->balance.pace_ps / (double)search.hosts.count;
        search.period_ps += one->mean.length_ps / (double)search.hosts.count;
        search.maker = MAX_OF(search.maker, summary_framework(one->view->summary));
        search.has_device |= one->view->summary->devices.count > 0;
        search.step_count = MAX_OF(search.step_count, one->periods.count);
        search.measured_parts |= one->view->summary->measured_parts;
    }
    return search;
}

bool search_end(verdict_search *search)
{
    periods_release(&search->hosts);
    free(search->views.items);
    return !search->failed;
}

bool finding_set(finding *found, const verdict_search *search, const host_periods *subject,
                 const host_periods *named, double cost_ps)
{
    found->subject = subject;
    found->host_name = named == NULL ? NULL : named->view->name;
    found->ms_per_step = in_ms(cost_ps);
    found->cost_ps = cost_ps;
    found->pace_ps = search->pace_ps;
    found->percent = search->pace_ps > 0 ? fmin(100 * cost_ps / search->pace_ps, 100) : 0;
    return true;
}

bool finding_of_costliest_host(finding *found, verdict_search *search, host_cost *cost_of)
{
    const host_periods *most = NULL;
    double most_ps = 0;
    double second_ps = 0;
    for (size_t i = 0; i < search->hosts.count; i++) {
        const host_periods *one = &search->hosts.items[i];
        double cost_ps = one == search->straggler ? 0 : cost_of(search, one, found);
        second_ps = fmax(second_ps, fmin(cost_ps, most_ps));
        most = cost_ps > most_ps ? one : most;
        most_ps = fmax(most_ps, cost_ps);
    }
    bool is_alone = search->hosts.count > 1 && search->straggler == NULL && most_ps > 2 * second_ps;
    return most != NULL && finding_set(found, search, most, is_alone ? most : NULL, most_ps);
}

void finding_place(finding *found, span function, span file, int64_t line)
{
    text_copy(found->where.function, sizeof found->where.function, function);
    text_copy(found->where.file, sizeof found->where.file, file);
    found->where.line = line;
}
