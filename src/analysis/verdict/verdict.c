#include "analysis/verdict/verdict.h"

#include "analysis/verdict/causes.h"
#include "analysis/verdict/no_cause.h"
#include "analysis/verdict/stuck_step.h"

#include <stdlib.h>

enum { STEPS_FOR_A_FAULT = 2 };

/* A wait that a device's queue no longer hides makes the steps at least this much longer. */
#define EXPOSED_SLOWDOWN 1.1

static const table_column COLUMNS[] = {
    [VERDICT_CAUSE] = {"cause", UNIT_TEXT},
    [VERDICT_HOST] = {"host", UNIT_TEXT},
    [VERDICT_MS_PER_STEP] = {"ms_per_step", UNIT_MS},
    [VERDICT_PERCENT] = {"percent", UNIT_PERCENT},
    [VERDICT_MAX_SPEEDUP] = {"max_speedup", UNIT_NUMBER},
    [VERDICT_SUMMARY] = {"summary", UNIT_TEXT},
    [VERDICT_EVIDENCE] = {"evidence", UNIT_TEXT},
    [VERDICT_REMEDY] = {"remedy", UNIT_TEXT},
    [VERDICT_FUNCTION] = {"function", UNIT_TEXT},
    [VERDICT_FILE] = {"file", UNIT_TEXT},
    [VERDICT_LINE] = {"line", UNIT_ID},
    {NULL},
};

typedef ARRAY_OF(finding) findings;

static bool has_cause(const findings *all, const char *name)
{
    for (size_t i = 0; i < all->count; i++) {
        if (strcmp(all->items[i].cause, name) == 0) {
            return true;
        }
    }
    return false;
}

/* Tests the causes of the bases that have their bit in `bases`. `remark` ends the evidence. */
static void test_causes(verdict_search *search, unsigned bases, const char *remark, findings *out)
{
    bool has_steps = search->step_count >= STEPS_FOR_A_FAULT && search->period_ps > 0;
    for (const cause *which = CAUSES; which->name != NULL; which++) {
        finding found = {.cause = which->name};
        if ((bases & 1U << which->basis) == 0 || (!has_steps && which->basis != BASIS_TRIGGER) ||
            !which->test(search, &found) || has_cause(out, which->name)) {
            continue;
        }
        which->evidence(search, &found);
        if (which->locate != NULL && found.where.file[0] == '\0') {
            which->locate(search, &found);
        }
        finding_write(found.evidence, "%s", remark);
        found.remedy = cause_remedy(found.remedy_of != NULL ? cause_named(found.remedy_of) : which,
                                    search->maker);
        search->failed |= !array_push(out, found);
    }
}

static int costliest_first(const void *left, const void *right)
{
    const finding *a = left;
    const finding *b = right;
    if (a->ms_per_step != b->ms_per_step) {
        return a->ms_per_step > b->ms_per_step ? -1 : 1;
    }
    return (cause_named(a->cause) > cause_named(b->cause)) -
           (cause_named(a->cause) < cause_named(b->cause));
}

/* The steps after a tracer ended may show what the ones before did not, such as a checkpoint. */
static void find_losses(verdict_search *split, verdict_search *later, findings *out)
{
    unsigned bases = 1U << BASIS_SCOPES | 1U << BASIS_WAITS;
    test_causes(split, bases | 1U << BASIS_OPS, "", out);
    if (split->has_device && later->period_ps < EXPOSED_SLOWDOWN * split->period_ps) {
        bases = 1U << BASIS_SCOPES;
    }
    test_causes(later, bases, " This is from the steps after the framework's tracer ended.", out);
    if (out->count > 1) {
        qsort(out->items, out->count, sizeof *out->items, costliest_first);
    }
}

static void add_row(table *rows, const finding *found)
{
    const cause *which = cause_named(found->cause);
    double speedup =
        which != NULL && which->basis == BASIS_TRIGGER ? NAN : ratio_of(100, 100 - found->percent);
    table_add(rows, CELL_TEXT(found->cause), CELL_TEXT(found->host_name),
              CELL(round(found->ms_per_step * 1e6) / 1e6), CELL(found->percent),
              CELL(round(speedup * 1e4) / 1e4), CELL_TEXT(found->summary),
              CELL_TEXT(found->evidence), CELL_TEXT(found->remedy),
              CELL_TEXT(found->where.function), CELL_TEXT(found->where.file),
              found->where.line > 0 ? CELL(found->where.line) : CELL_NONE);
}

static table *add_table(table_set *out)
{
    return table_set_add(out, "causes", "Verdict", COLUMNS);
}

stepscope_status verdict_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    verdict_search all = search_begin(input, SEARCH_ALL_STEPS);
    bool is_cut = false;
    FOR_EACH_HOST(view, input)
    {
        is_cut |= summary_for_split(view->summary) != view->summary;
    }
    verdict_search with_ops =
        is_cut ? search_begin(input, SEARCH_SPLIT_STEPS) : (verdict_search){0};
    verdict_search *split = is_cut ? &with_ops : &all;
    verdict_search later = search_begin(input, SEARCH_LATER_STEPS);
    findings failures = {0};
    findings losses = {0};
    test_causes(&all, 1U << BASIS_TRIGGER, "", &failures);
    find_losses(split, &later, &losses);

    /* How the job ended matters more than anything that the steps before show. */
    table *rows = add_table(out);
    finding other;
    if (failures.count > 0) {
        add_row(rows, &failures.items[0]);
    } else if (suspect_hang(&all, &other)) {
        add_row(rows, &other);
    } else if (losses.count == 0) {
        other = explain_no_cause(split, &later);
        add_row(rows, &other);
    }
    for (size_t i = 0; i < losses.count; i++) {
        add_row(rows, &losses.items[i]);
    }
    free(failures.items);
    free(losses.items);
    out->failed |= !search_end(&all);
    out->failed |= !search_end(&with_ops);
    out->failed |= !search_end(&later);
    return table_set_status(out, error);
}

bool verdict_names_a_cause(const table *causes, size_t row)
{
    return cause_named(table_text(causes, row, VERDICT_CAUSE).data) != NULL;
}

bool verdict_of_stated_wait(const stated_wait *wait, table_set *out)
{
    if (!(ratio_of(wait->input_ps, wait->step_ps) >= INPUT_SHARE)) {
        return false;
    }
    finding found = {.cause = "input", .remedy = cause_remedy(cause_named("input"), wait->maker)};
    finding_set(&found, &(verdict_search){.period_ps = wait->step_ps}, NULL, NULL, wait->input_ps);
    found.host_name = wait->host_name;
    finding_write(found.summary, "Steps wait %.3g ms each for input (%.0f%% of the time).",
                  found.ms_per_step, found.percent);
    finding_write(found.evidence, "%s", wait->evidence);
    add_row(add_table(out), &found);
    return true;
}
