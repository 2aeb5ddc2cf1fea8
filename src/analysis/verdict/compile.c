#include "analysis/verdict/compile.h"

#include "analysis/summary/recompiles.h"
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
    return !only_warms_up && spread.later_share > 0 &&
           finding_set(found, search, most, if_alone(search, most, PART_COMPILE),
                       most->balance.owned_ps[OWNER_COMPILE]);
}

/* Empty if there is none. */
static span fact_of(const host_summary *summary, const char *key)
{
    for (size_t i = 0; i < summary->environment.count; i++) {
        if (span_is(summary_name(summary, summary->environment.items[i].key), key)) {
            return summary_name(summary, summary->environment.items[i].value);
        }
    }
    return SPAN("");
}

static void give_reason(finding *found, const host_summary *summary)
{
    enum { REASON_BYTES = 400, PATH_BYTES = 300 };
    span reason = fact_of(summary, FACT_RECOMPILE_REASON);
    if (reason.size == 0) {
        return;
    }
    span function = fact_of(summary, FACT_RECOMPILE_FUNCTION);
    span file = fact_of(summary, FACT_RECOMPILE_FILE);
    span called_at = fact_of(summary, FACT_RECOMPILE_CALLED_AT);
    finding_write(found->summary, " The commonest reason");
    if (file.size > 0) {
        int64_t line = 0;
        (void)text_to_int(fact_of(summary, FACT_RECOMPILE_LINE), &line);
        finding_place(found, function, file, line);
        const char *slash = strrchr(file.data, '/');
        finding_write(found->summary, ", in %.*s, %.100s:%lld", NAME_PRINT(function),
                      slash == NULL ? file.data : slash + 1, (long long)line);
    }
    finding_write(found->summary, ": %.*s.", REASON_BYTES, reason.data);
    finding_write(found->evidence, " That reason is given by %.*s recompiles.",
                  NAME_PRINT(fact_of(summary, FACT_RECOMPILE_COUNT)));
    if (called_at.size > 0) {
        finding_write(found->evidence, " The function was called at %.*s.", PATH_BYTES,
                      called_at.data);
    }
}

void compile_evidence(verdict_search *search, finding *found)
{
    (void)search;
    finding_write(found->summary,
                  "Steps after the first are compiled again: " MS
                  " a step on average (%.0f%% of the time).",
                  found->ms_per_step, found->percent);
    give_evidence(found, found->subject, PART_COMPILE);
    give_reason(found, found->subject->view->summary);
}
