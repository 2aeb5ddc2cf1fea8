#include "analysis/verdict/verdict.h"

#include "analysis/verdict/accounts.h"
#include "analysis/verdict/balance.h"
#include "analysis/verdict/causes.h"
#include "analysis/verdict/gpu_causes.h"
#include "analysis/verdict/no_cause.h"
#include "analysis/verdict/stuck_step.h"

#include <stdlib.h>

enum { STEPS_FOR_A_FAULT = 2 };

/* A wait that a device's queue no longer hides makes the steps at least this much longer. */
#define EXPOSED_SLOWDOWN 1.1

/* A wait is real if the GPU's counters show it idle for this much of it. */
#define SEEN_IDLE_SHARE 0.8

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
    [VERDICT_STEP_MS] = {"step_ms", UNIT_MS},
    [VERDICT_MENDED_MS] = {"mended_ms", UNIT_MS},
    [VERDICT_PREDICTION] = {"prediction", UNIT_TEXT},
    [VERDICT_UNEXPLAINED_PERCENT] = {"unexplained_percent", UNIT_PERCENT},
    {NULL},
};

typedef ARRAY_OF(finding) findings;

static bool has_cause(const findings *all, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(all->items[i].cause, name) == 0) {
            return true;
        }
    }
    return false;
}

static bool test_cause(verdict_search *search, const cause *which, finding *found)
{
    *found = (finding){which->name, which->owner};
    if (!which->test(search, found) ||
        (which->basis != BASIS_TRIGGER && !(found->percent > 100 * LISTED_SHARE))) {
        return false;
    }
    found->prediction = which->basis == BASIS_TRIGGER ? PREDICTION_NONE : found->prediction;
    which->evidence(search, found);
    if (which->locate != NULL && found->where.file[0] == '\0') {
        which->locate(search, found);
    }
    if (found->remedy == NULL) {
        found->remedy = cause_remedy(
            found->remedy_of != NULL ? cause_named(found->remedy_of) : which, search->maker);
    }
    return true;
}

/* Waiting for a peer is seen from both sides, and so is no guess. */
static bool may_be_hidden(const cause *which, const finding *found)
{
    return which->basis == BASIS_WAITS && found->subject != NULL && found->peer == NULL &&
           ledger_may_hide_waits(found->subject->balance.basis) &&
           found->percent < 100 * UNHIDDEN_SHARE &&
           gpu_idle_ps(found->subject) < SEEN_IDLE_SHARE * found->cost_ps;
}

/* Tests the causes of the bases that have their bit in `bases`, but for those that `out` has.
 * `remark` ends the evidence. */
static void test_causes(verdict_search *search, unsigned bases, const char *remark, findings *out)
{
    bool has_steps = search->step_count >= STEPS_FOR_A_FAULT && search->pace_ps > 0;
    size_t known_count = out->count;
    for (const cause *which = CAUSES; which->name != NULL; which++) {
        bool goes_on = (bases & 1U << which->basis) != 0 &&
                       (has_steps || which->basis == BASIS_TRIGGER) &&
                       !has_cause(out, known_count, which->name);
        for (finding found; goes_on && test_cause(search, which, &found);
             goes_on = which->repeats && !search->failed) {
            finding_write(found.evidence, "%s", remark);
            if (!may_be_hidden(which, &found)) {
                search->failed |= !array_push(out, found);
            } else if (found.cost_ps > search->maybe_hidden.cost_ps) {
                search->maybe_hidden = found;
            }
        }
    }
}

static int costliest_first(const void *left, const void *right)
{
    const finding *a = left;
    const finding *b = right;
    if (a->percent != b->percent) {
        return a->percent > b->percent ? -1 : 1;
    }
    return (cause_named(a->cause) > cause_named(b->cause)) -
           (cause_named(a->cause) < cause_named(b->cause));
}

/* The steps after a tracer ended may show what the ones before did not, such as a checkpoint. */
static void find_losses(verdict_search *split, verdict_search *later, findings *out)
{
    unsigned bases = 1U << BASIS_SCOPES | 1U << BASIS_WAITS;
    test_causes(split, bases | 1U << BASIS_OPS, "", out);
    if (split->has_device && later->pace_ps < EXPOSED_SLOWDOWN * split->pace_ps) {
        bases = 1U << BASIS_SCOPES;
    }
    test_causes(later, bases, " This is from the steps after the framework's tracer ended.", out);
    if (out->count > 1) {
        qsort(out->items, out->count, sizeof *out->items, costliest_first);
    }
}

/* Without a device a host's steps are one chain, from which a loss is simply taken out. */
static double mended_ps(const finding *found)
{
    double gain_ps = found->cost_ps;
    if (found->subject != NULL && found->subject->balance.basis == LEDGER_OF_KERNELS &&
        owner_is_on_host(found->owner)) {
        const host_periods *one = found->subject;
        const ledger_totals *ledger = &one->view->summary->ledger;
        double recorded_ps =
            ledger->owned_ps[found->owner] +
            (found->owner == OWNER_SCRIPT ? ledger->owned_ps[OWNER_UNRECORDED] : 0);
        /* The earlier steps may have added to an owner, and functions may have taken from it. */
        gain_ps += ledger->gain_ps[found->owner] - recorded_ps;
    }
    bool is_known =
        found->prediction != PREDICTION_NONE && found->cost_ps > 0 && gain_ps < found->pace_ps;
    return is_known ? found->pace_ps - fmax(gain_ps, 0) : NAN;
}

static cell_value ms_cell(double time_ps)
{
    return CELL(round(time_ps / 1e3) / 1e6);
}

static void add_row(table *rows, const finding *found, double unexplained)
{
    double mended = mended_ps(found);
    bool is_estimate =
        found->prediction == PREDICTION_ESTIMATE ||
        (found->subject != NULL && found->subject->view->summary->ledger.is_of_our_tracer);
    const char *basis = isnan(mended) ? NULL : is_estimate ? "estimate" : "replay";
    double speedup = cause_named(found->cause) == NULL ? 1 : ratio_of(found->pace_ps, mended);
    table_add(rows, CELL_TEXT(found->cause), CELL_TEXT(found->host_name), ms_cell(found->cost_ps),
              CELL(found->percent), CELL(round(speedup * 1e4) / 1e4), CELL_TEXT(found->summary),
              CELL_TEXT(found->evidence), CELL_TEXT(found->remedy),
              CELL_TEXT(found->where.function), CELL_TEXT(found->where.file),
              found->where.line > 0 ? CELL(found->where.line) : CELL_NONE,
              ms_cell(found->pace_ps > 0 ? found->pace_ps : NAN), ms_cell(mended), CELL_TEXT(basis),
              CELL(round(unexplained * 1e4) / 100));
}

static table *add_table(table_set *out)
{
    return table_set_add(out, "causes", "Verdict", COLUMNS);
}

/* What the tracer may cost is no part of the job's own time. */
static bool is_the_verdict(const finding *largest)
{
    double tracer_ps =
        largest->subject == NULL ? 0 : largest->subject->balance.owned_ps[OWNER_TRACER];
    return largest->cost_ps > LOSS_SHARE * (largest->pace_ps - tracer_ps) * (1 + 1e-9);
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
    double unexplained = accounts_unexplained(split);
    finding first = {0};
    if (failures.count > 0) {
        first = failures.items[0];
    } else if (!suspect_hang(&all, &first) &&
               (losses.count == 0 || !is_the_verdict(&losses.items[0]))) {
        first = explain_no_cause(split, &later, unexplained);
    }
    if (first.cause != NULL) {
        first.pace_ps = split->pace_ps;
        add_row(rows, &first, unexplained);
    }
    for (size_t i = 0; i < losses.count; i++) {
        add_row(rows, &losses.items[i], unexplained);
    }
    bool is_a_loss = first.cause == NULL && losses.count > 0;
    accounts_add(split, is_a_loss ? losses.items[0].owner : OWNER_NONE, out);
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
    if (!(ratio_of(wait->input_ps, wait->step_ps) > LOSS_SHARE)) {
        return false;
    }
    finding found = {.cause = "input", .remedy = cause_remedy(cause_named("input"), wait->maker)};
    finding_set(&found, &(verdict_search){.pace_ps = wait->step_ps}, NULL, NULL, wait->input_ps);
    found.host_name = wait->host_name;
    finding_write(found.summary, "Steps wait " MS " each for input (%.0f%% of the time).",
                  found.ms_per_step, found.percent);
    finding_write(found.evidence, "%s", wait->evidence);
    add_row(add_table(out), &found, NAN);
    return true;
}
