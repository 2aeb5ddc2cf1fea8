#include "analysis/tools/tools.h"
#include "analysis/verdict/rules.h"

#include <stdio.h>

/* Two steps can show a fault, but it takes a few to rule one out. */
enum { STEPS_FOR_A_FAULT = 2, STEPS_FOR_HEALTH = 3, HANG_FACTOR = 10 };

finding *add_finding(verdict_search *facts, cause what, const host_periods *where, double cost_ps)
{
    finding *found = &facts->out->findings[facts->out->count++];
    *found =
        (finding){.what = what,
                  .host_name = where == NULL ? NULL : where->view->name,
                  .ms_per_step = in_ms(cost_ps),
                  .percent = facts->period_ps > 0 ? fmin(100 * cost_ps / facts->period_ps, 100) : 0,
                  .remedy = cause_remedy(what, facts->maker)};
    return found;
}

static void rank(verdict *out)
{
    for (size_t i = 1; i < out->count; i++) {
        for (size_t j = i; j > 0 && out->findings[j].ms_per_step > out->findings[j - 1].ms_per_step;
             j--) {
            finding moved = out->findings[j];
            out->findings[j] = out->findings[j - 1];
            out->findings[j - 1] = moved;
        }
    }
}

typedef struct stuck_step {
    const host_view *view;
    const step *which;
} stuck_step;

static stuck_step longest_cut_step(const tool_input *input)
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

static void describe_stuck_step(finding *found, stuck_step stuck)
{
    const host_summary *summary = stuck.view->summary;
    bool is_unfinished = (stuck.which->cut & STEP_UNFINISHED) != 0;
    finding_write(
        found->summary, "%sStep %lld on %.100s %s %.4g ms.", found->summary[0] == '\0' ? "" : " ",
        (long long)stuck.which->number, stuck.view->name,
        is_unfinished ? "had not finished after" : "began before the capture and ended after",
        in_ms((double)stuck.which->duration_ps));
    for (size_t i = 0; i < summary->open_scopes.count && is_unfinished; i++) {
        const open_scope *scope = &summary->open_scopes.items[i];
        bool is_nested = i > 0 && scope->thread == summary->open_scopes.items[i - 1].thread;
        finding_write(found->evidence, "%s%.*s",
                      i == 0      ? "Still open: "
                      : is_nested ? " > "
                                  : "; ",
                      NAME_PRINT(summary_name(summary, scope->name)));
    }
}

static void say_unknown(verdict_search *facts, const char *why, const char *remedy)
{
    finding *found = add_finding(facts, CAUSE_UNKNOWN, NULL, 0);
    finding_write(found->summary, "%s", why);
    found->remedy = remedy;
}

static void say_healthy(verdict_search *facts, uint32_t measured_parts)
{
    finding *found = add_finding(facts, CAUSE_NONE, NULL, 0);
    finding_write(found->summary, "Healthy: a step comes every %.3g ms, and no wait stands out.",
                  in_ms(facts->period_ps));
    for (step_part part = 0; part < PART_OTHER; part++) {
        double share = 0;
        for (size_t i = 0; i < facts->hosts.count; i++) {
            const period *mean = &facts->hosts.items[i].mean;
            share += mean->part_ps[part] / fmax(mean->length_ps, 1) / (double)facts->hosts.count;
        }
        if ((measured_parts & 1U << part) != 0) {
            finding_write(found->evidence, "%s%s %.0f%%",
                          found->evidence[0] == '\0' ? "Of the time: " : ", ", step_part_name(part),
                          100 * share);
        }
    }
    finding_write(found->evidence, ".%s",
                  (measured_parts & 1U << PART_INPUT) == 0 ? " Input is not measured." : "");
}

/* An old profiler's files have no events, but do say how long its steps waited for input. */
static bool judge_saved_input(verdict_search *facts, const tool_input *input)
{
    table_set ready = {0};
    const table *rows =
        tool_append_ready("input_pipeline", input, &ready) ? table_set_find(&ready, "input") : NULL;
    bool is_bound =
        rows != NULL && rows->columns == INPUT_SUMMARY_COLUMNS &&
        table_number(rows, 0, table_column_index(rows, "input_percent")) >= 100 * INPUT_SHARE;
    if (is_bound) {
        facts->maker = FRAMEWORK_TENSORFLOW;
        facts->period_ps =
            table_number(rows, 0, table_column_index(rows, "step_us")) * (double)PS_PER_US;
        finding *found = add_finding(facts, CAUSE_INPUT, NULL,
                                     table_number(rows, 0, table_column_index(rows, "input_us")) *
                                         (double)PS_PER_US);
        finding_write(found->summary, "Steps wait %.3g ms each for input (%.0f%% of the time).",
                      found->ms_per_step, found->percent);
        finding_write(found->evidence,
                      "From the input analysis that TensorFlow saved with the capture.");
    }
    facts->failed |= table_set_status(&ready, NULL) != STEPSCOPE_OK;
    table_set_release(&ready);
    return is_bound;
}

/* A step after the first that is as long as all the others together, or NULL. */
static const period *find_outlier(const verdict_search *facts)
{
    for (size_t i = 0; i < facts->hosts.count; i++) {
        const host_periods *one = &facts->hosts.items[i];
        for (size_t j = 1; j < one->periods.count; j++) {
            if (2 * one->periods.items[j].length_ps >
                one->mean.length_ps * (double)one->periods.count) {
                return &one->periods.items[j];
            }
        }
    }
    return NULL;
}

static void say_outlier(verdict_search *facts, const period *outlier)
{
    step_part most = 0;
    for (step_part part = 0; part < PART_COUNT; part++) {
        most = outlier->part_ps[part] > outlier->part_ps[most] ? part : most;
    }
    say_unknown(facts, "One step took longer than all the others together, which shows no pattern.",
                "Look at that step, or capture for longer.");
    finding_write(facts->out->findings[0].evidence,
                  "Step %lld was seen for %.4g ms, of which %.4g ms was %s.",
                  (long long)outlier->number, in_ms(outlier->length_ps),
                  in_ms(outlier->part_ps[most]), step_part_name(most));
}

static period period_of_cut_step(const step *cut)
{
    period seen = {cut->number, (double)cut->duration_ps};
    for (size_t part = 0; part < PART_COUNT; part++) {
        seen.part_ps[part] = (double)cut->part_ps[part];
    }
    return seen;
}

static void explain_silence(verdict_search *facts, const tool_input *input, size_t step_count,
                            uint32_t measured_parts)
{
    stuck_step stuck = longest_cut_step(input);
    if (step_count == 0 && stuck.which != NULL) {
        say_unknown(facts, "No step lies wholly inside the capture.",
                    "Capture for longer, or by --steps. If steps are usually short, the job hangs "
                    "in the scopes that are still open.");
        describe_stuck_step(&facts->out->findings[0], stuck);
    } else if (step_count == 0) {
        if (!judge_saved_input(facts, input)) {
            say_unknown(
                facts, "No steps were found.",
                "Mark steps with STEPSCOPE_STEP() or stepscope.step(), and capture several.");
        }
    } else if (step_count < STEPS_FOR_HEALTH) {
        say_unknown(facts, "Too few steps were captured to judge.",
                    "Capture at least three whole steps.");
    } else if (find_outlier(facts) != NULL) {
        say_outlier(facts, find_outlier(facts));
    } else if (stuck.which != NULL &&
               (double)stuck.which->duration_ps > facts->period_ps * (double)step_count) {
        period seen = period_of_cut_step(stuck.which);
        say_outlier(facts, &seen);
    } else if (measured_parts == 0) {
        say_unknown(facts, "The steps have nothing in them that says what the time goes on.",
                    "Add scopes such as \"input\", \"forward\" and \"all_reduce\", or capture with "
                    "a framework's plugin.");
    } else {
        say_healthy(facts, measured_parts);
    }
}

/* A hang matters more than anything that the steps before it show, and is never healthy. */
static void put_hang_first(verdict_search *facts, const tool_input *input)
{
    stuck_step stuck = longest_cut_step(input);
    double longest_ps = 0;
    for (size_t i = 0; i < facts->hosts.count; i++) {
        for (size_t j = 0; j < facts->hosts.items[i].periods.count; j++) {
            longest_ps = fmax(longest_ps, facts->hosts.items[i].periods.items[j].length_ps);
        }
    }
    const char *trigger = input->capture->trigger_kind;
    bool was_triggered = trigger != NULL && strcmp(trigger, "hang") == 0;
    if (stuck.which == NULL || longest_ps == 0 || (stuck.which->cut & STEP_UNFINISHED) == 0 ||
        (!was_triggered &&
         (double)stuck.which->duration_ps < fmax(HANG_FACTOR * longest_ps, PS_PER_SECOND))) {
        return;
    }
    verdict *out = facts->out;
    size_t kept = out->findings[0].what >= CAUSE_NONE
                      ? 0
                      : MIN_OF(out->count, ARRAY_COUNT(out->findings) - 1);
    memmove(out->findings + 1, out->findings, kept * sizeof *out->findings);
    out->count = 0;
    say_unknown(facts, "The job seems to hang.",
                "Look at what each host still has open. A host that is not in the collective is "
                "the one that the others wait for.");
    describe_stuck_step(&out->findings[0], stuck);

    out->count = kept + 1;
}

stepscope_status verdict_reach(const tool_input *input, verdict *out, stepscope_error *error)
{
    verdict_search facts = {.out = out};
    out->count = 0;
    facts.failed = !periods_find(input, &facts.hosts);
    size_t step_count = 0;
    uint32_t measured_parts = 0;
    for (size_t i = 0; i < facts.hosts.count; i++) {
        const host_periods *one = &facts.hosts.items[i];
        facts.period_ps += one->mean.length_ps / (double)facts.hosts.count;
        facts.maker = MAX_OF(facts.maker, (framework)one->view->summary->facts.framework);
        facts.has_device |= one->view->summary->devices.count > 0;
        step_count = MAX_OF(step_count, one->periods.count);
        measured_parts |= one->view->summary->measured_parts;
    }
    if (step_count >= STEPS_FOR_A_FAULT && facts.period_ps > 0) {
        find_straggler(&facts);
        find_input(&facts);
        find_checkpoint(&facts);
        find_communication(&facts);
        find_compile(&facts);
        find_host_overhead(&facts);
        rank(out);
    }
    if (out->count == 0) {
        explain_silence(&facts, input, step_count, measured_parts);
    }
    put_hang_first(&facts, input);
    periods_release(&facts.hosts);
    return facts.failed ? error_no_memory(error) : STEPSCOPE_OK;
}

/* Adds the table "causes". */
static void verdict_add_table(const verdict *reached, table_set *out)
{
    static const table_column COLUMNS[] = {
        {"cause", UNIT_TEXT},      {"host", UNIT_TEXT},          {"ms_per_step", UNIT_MS},
        {"percent", UNIT_PERCENT}, {"max_speedup", UNIT_NUMBER}, {"summary", UNIT_TEXT},
        {"evidence", UNIT_TEXT},   {"remedy", UNIT_TEXT},        {NULL}};
    table *rows = table_set_add(out, "causes", "Verdict", COLUMNS);
    for (size_t i = 0; i < reached->count; i++) {
        const finding *found = &reached->findings[i];
        table_add(rows, CELL_TEXT(cause_name(found->what)), CELL_TEXT(found->host_name),
                  CELL(found->ms_per_step), CELL(found->percent),
                  CELL(ratio_of(100, 100 - found->percent)), CELL_TEXT(found->summary),
                  CELL_TEXT(found->evidence), CELL_TEXT(found->remedy));
    }
}

stepscope_status verdict_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    verdict reached;
    TRY(verdict_reach(input, &reached, error));
    verdict_add_table(&reached, out);
    return table_set_status(out, error);
}
