#include "analysis/verdict/stuck_step.h"

#include "analysis/verdict/absence.h"

enum { HANG_FACTOR = 10 };

#define LEAST_STANDSTILL_PS (2.0 * PS_PER_SECOND)
/* For one that the stacks do not confirm. */
#define LONG_STANDSTILL_PS (10.0 * PS_PER_SECOND)

const step *latest_step(const host_summary *summary)
{
    uint32_t series = host_summary_main_series(summary);
    for (size_t i = summary->steps.count; i-- > 0;) {
        if (series == NO_INDEX || summary->steps.items[i].series == series) {
            return &summary->steps.items[i];
        }
    }
    return NULL;
}

bool has_open_scope(const host_summary *summary, step_part part)
{
    for (size_t i = 0; i < summary->totals.count; i++) {
        const name_total *total = &summary->totals.items[i];
        for (size_t j = 0; total->part == part && !total->is_step && j < summary->open_scopes.count;
             j++) {
            if (summary->open_scopes.items[j].name == total->name) {
                return true;
            }
        }
    }
    return false;
}

stuck_step longest_cut_step(const tool_input *input)
{
    stuck_step longest = {0};
    FOR_EACH_HOST(view, input)
    {
        for (size_t i = 0; i < view->summary->steps.count; i++) {
            const step *one = &view->summary->steps.items[i];
            if (one->cut != 0 &&
                (longest.which == NULL || one->duration_ps > longest.which->duration_ps)) {
                longest = (stuck_step){view, one};
            }
        }
    }
    return longest;
}

void describe_stuck_step(finding *found, stuck_step stuck)
{
    bool is_unfinished = (stuck.which->cut & STEP_UNFINISHED) != 0;
    finding_write(
        found->summary, "%sStep %lld on %.100s %s " MS ".", found->summary[0] == '\0' ? "" : " ",
        (long long)stuck.which->number, stuck.view->name,
        is_unfinished ? "had not finished after" : "began before the capture and ended after",
        in_ms((double)stuck.which->duration_ps));
    if (is_unfinished) {
        describe_open_scopes(found, "Still open: ", stuck.view->summary);
    }
}

void describe_open_scopes(finding *found, const char *lead, const host_summary *summary)
{
    for (size_t i = 0; i < summary->open_scopes.count; i++) {
        const open_scope *scope = &summary->open_scopes.items[i];
        bool is_nested = i > 0 && scope->thread == summary->open_scopes.items[i - 1].thread;
        finding_write(found->evidence, "%s%.*s",
                      i == 0      ? lead
                      : is_nested ? " > "
                                  : "; ",
                      NAME_PRINT(summary_name(summary, scope->name)));
    }
}

static double longest_period_ps(const verdict_search *all)
{
    double longest_ps = 0;
    for (size_t i = 0; i < all->hosts.count; i++) {
        for (size_t j = 0; j < all->hosts.items[i].periods.count; j++) {
            longest_ps = fmax(longest_ps, all->hosts.items[i].periods.items[j].length_ps);
        }
    }
    return longest_ps;
}

/* Others may rightly wait for a host that saves, compiles, or takes steps of its own. */
static bool is_at_work(const host_summary *summary, double lately_ps)
{
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        if (!step_is_unfinished(one) &&
            (double)(summary->facts.end_ps - one->start_ps - one->duration_ps) < lately_ps) {
            return true;
        }
    }
    return has_open_scope(summary, PART_CHECKPOINT) || has_open_scope(summary, PART_COMPILE);
}

/* In Python, the step that a hook found stays open after the loop, while the script works on. So
 * there it takes the stack to show that nothing moves. */
static bool is_still(const host_summary *summary, double lately_ps)
{
    bool is_python = summary->frames.count > 0 || summary->collectives.count > 0 ||
                     summary_fact_value(summary, FACT_NO_STACKS).size > 0;
    return !is_python || (double)summary->last_stack.unchanged_ps >= lately_ps ||
           has_open_scope(summary, PART_COMMUNICATION);
}

double standstill_ps(const verdict_search *all)
{
    double period_ps = longest_period_ps(all);
    double least_ps = fmax(HANG_FACTOR * period_ps, LEAST_STANDSTILL_PS);
    double waited_ps = 0;
    double stepped_ps = 0;
    bool is_confirmed = true;
    FOR_EACH_HOST(view, all->input)
    {
        const host_summary *summary = view->summary;
        if (is_at_work(summary, least_ps / 2)) {
            return 0;
        }
        const collective_call *call = open_collective(summary);
        const step *last = latest_step(summary);
        waited_ps = fmax(waited_ps, call == NULL ? 0 : (double)call->open_ps);
        stepped_ps = fmax(stepped_ps, step_is_unfinished(last) ? (double)last->duration_ps : 0);
        is_confirmed &= is_still(summary, least_ps / 2);
    }
    /* With no whole step to go by, an open one may simply be long. */
    double stood_ps = fmax(waited_ps, period_ps > 0 ? stepped_ps : 0);
    bool is_hung =
        is_confirmed ? stood_ps >= least_ps : waited_ps >= fmax(least_ps, LONG_STANDSTILL_PS);
    return is_hung ? stood_ps : 0;
}

bool suspect_hang(const verdict_search *all, finding *found)
{
    stuck_step stuck = longest_cut_step(all->input);
    double longest_ps = longest_period_ps(all);
    if (stuck.which == NULL || longest_ps == 0 || (stuck.which->cut & STEP_UNFINISHED) == 0 ||
        (double)stuck.which->duration_ps < fmax(HANG_FACTOR * longest_ps, PS_PER_SECOND)) {
        return false;
    }
    *found = (finding){.cause = "unknown",
                       .summary = "The job seems to hang.",
                       .remedy = "Look at what each host still has open. A host that is not in the "
                                 "collective is the one that the others wait for."};
    describe_stuck_step(found, stuck);
    return true;
}
