#include "analysis/verdict/sampled_time.h"

#include "analysis/verdict/balance.h"

#define LEAST_COST_PS (0.1 * PS_PER_MS)

bool samples_are_hidden(const stack_total *samples)
{
    return samples->owner != OWNER_NONE && samples->owner != OWNER_LAUNCH &&
           samples->owner != OWNER_SCRIPT && samples->owner != OWNER_UNRECORDED;
}

bool samples_are_of_a_collection(const host_summary *summary, const stack_total *samples)
{
    return span_is(summary_name(summary, samples->scope), PYTHON_GC_SCOPE);
}

double sampled_per_step_ps(const host_periods *one, double time_ps)
{
    double span_ps = one->view->summary->stack_span.time_ps;
    return span_ps > 0 ? time_ps / span_ps * one->mean.length_ps : 0;
}

double sampled_exposed_ps(const host_periods *one, double cost_ps)
{
    const balance *sheet = &one->balance;
    double idle_ps = sheet->owned_ps[OWNER_LAUNCH] + sheet->owned_ps[OWNER_SCRIPT] +
                     sheet->owned_ps[OWNER_UNRECORDED];
    bool is_queued =
        balance_has_device(sheet) ||
        (sheet->basis == LEDGER_OF_OPS && one->view->summary->facts.framework == FRAMEWORK_JAX);
    cost_ps =
        fmin(cost_ps, idle_ps + (is_queued ? 0 : sheet->owned_ps[OWNER_KERNEL]) - sheet->blamed_ps);
    return cost_ps >= LEAST_COST_PS ? cost_ps : 0;
}

void sampled_give_to_script(verdict_search *search, const finding *found)
{
    for (size_t i = 0; i < search->hosts.count; i++) {
        host_periods *one = &search->hosts.items[i];
        if (found->host_name == NULL || one == found->subject) {
            balance_give_to_script(&one->balance, found->cost_ps);
        }
    }
}
