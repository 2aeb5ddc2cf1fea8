#include "analysis/diff.h"

#include "analysis/common/combined.h"
#include "analysis/common/statistics.h"
#include "analysis/common/tool_arrange.h"

#include <stdio.h>

/* A step's parts, and after them the whole step. */
enum { WHOLE = PART_COUNT, MEASURES, BATCHES = 10 };

typedef struct step_sample {
    double time_ps[MEASURES];
    double hosts;
} step_sample;

typedef struct estimate {
    double mean_ps;
    double error_ps;
    double count; /* Of the independent values behind the error. */
} estimate;

typedef struct diff_side {
    tool_input input;
    span series;
    ARRAY_OF(step_sample) samples;
    double step_count; /* Over all hosts. */
    estimate measures[MEASURES];
    combined_totals events;
} diff_side;

static uint32_t series_named(const host_summary *summary, span name)
{
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        if (one->cut == 0 &&
            span_equal(summary_name(summary, summary->series.items[one->series].name), name)) {
            return one->series;
        }
    }
    return NO_INDEX;
}

/* `wanted` if some host has it, else the main series of the first host that has one. */
static span choose_series(const tool_input *input, span wanted)
{
    span chosen = SPAN("");
    FOR_EACH_HOST(view, input)
    {
        uint32_t series = host_summary_main_series(view->summary);
        if (wanted.size > 0 && series_named(view->summary, wanted) != NO_INDEX) {
            return wanted;
        }
        if (chosen.size == 0 && series != NO_INDEX) {
            chosen = summary_name(view->summary, view->summary->series.items[series].name);
        }
    }
    return chosen;
}

/* Hosts step together, so their n-th steps make one sample, not several independent ones. */
static bool add_samples(diff_side *side, const host_summary *summary)
{
    uint32_t series = series_named(summary, side->series);
    size_t count = 0;
    double between_ps = 0;
    double within_ps = 0;
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary_paced_steps(summary)[i];
        if (one->series != series || one->cut != 0) {
            continue;
        }
        side->step_count++;
        /* What follows the last step is unknown, so where that matters the step is left out. */
        if (one->doubt != 0 ||
            (i + 1 == summary->steps.count && count >= 2 && between_ps > within_ps / 100)) {
            continue;
        }
        if (count == side->samples.count && !column_push(&side->samples, (step_sample){0})) {
            return false;
        }
        step_sample *sample = &side->samples.items[count++];
        for (size_t part = 0; part < PART_COUNT; part++) {
            sample->time_ps[part] += (double)(one->part_ps[part] + one->after_ps[part]);
        }
        sample->time_ps[WHOLE] += (double)(one->duration_ps + step_after_total_ps(one));
        sample->hosts++;
        between_ps += (double)step_after_total_ps(one);
        within_ps += (double)one->duration_ps;
    }
    return true;
}

/* Slow steps come in runs, which makes the plain standard error too small. The means of a few
 * long batches are nearly independent, so the larger of the two errors is taken. */
static estimate estimate_of(const diff_side *side, size_t measure)
{
    size_t count = side->samples.count;
    moments all = {0};
    moments batch = {0};
    moments batches = {0};
    for (size_t i = 0; i < count; i++) {
        double value = side->samples.items[i].time_ps[measure] / side->samples.items[i].hosts;
        moments_add(&all, value);
        moments_add(&batch, value);
        if ((i + 1) * BATCHES / count != i * BATCHES / count) {
            moments_add(&batches, batch.mean);
            batch = (moments){0};
        }
    }
    const moments *wider =
        moments_standard_error(&batches) > moments_standard_error(&all) ? &batches : &all;
    return (estimate){count == 0 ? NAN : all.mean, moments_standard_error(wider), wider->count};
}

static stepscope_status read_side(const profile *capture, const tool_options *options, span series,
                                  diff_side *side, table_set *out, stepscope_error *error)
{
    stepscope_status status = tool_input_make(&side->input, capture, options, error);
    if (status != STEPSCOPE_OK) {
        return error_prefix(error, status, "%s", capture->path);
    }
    /* Like is compared with like: a tracer slows the steps that it watches. */
    tool_note_steps_without_ops(&side->input, out);
    for (size_t i = 0; i < side->input.hosts.count; i++) {
        side->input.hosts.items[i].summary = summary_for_split(side->input.hosts.items[i].summary);
    }
    side->series = choose_series(&side->input, series);
    FOR_EACH_HOST(view, &side->input)
    {
        if (!add_samples(side, view->summary)) {
            return error_no_memory(error);
        }
    }
    for (size_t measure = 0; measure < MEASURES; measure++) {
        side->measures[measure] = estimate_of(side, measure);
    }
    combine_events(&side->input, &side->events);
    return side->events.failed ? error_no_memory(error) : STEPSCOPE_OK;
}

static double margin_ps(const diff_side *sides, size_t measure)
{
    estimate before = sides[0].measures[measure];
    estimate after = sides[1].measures[measure];
    return difference_margin(before.error_ps, before.count, after.error_ps, after.count);
}

static void add_change(table *rows, span name, const diff_side *sides, size_t measure)
{
    double before_ps = sides[0].measures[measure].mean_ps;
    double change_ps = sides[1].measures[measure].mean_ps - before_ps;
    double margin = margin_ps(sides, measure);
    table_add(rows, CELL_SPAN(name), CELL_US(before_ps),
              CELL_US(sides[1].measures[measure].mean_ps), CELL_US(change_ps),
              CELL_US(change_ps - margin), CELL_US(change_ps + margin),
              CELL_PERCENT(change_ps, before_ps),
              CELL(measure == WHOLE ? (double)sides[0].samples.count : NAN),
              CELL(measure == WHOLE ? (double)sides[1].samples.count : NAN));
}

static void add_op(table *rows, const diff_side *sides, const combined_total *either)
{
    const combined_total *before = combined_find(&sides[0].events, either);
    const combined_total *after = combined_find(&sides[1].events, either);
    bool has_steps = sides[0].step_count > 0 && sides[1].step_count > 0;
    double before_steps = has_steps ? sides[0].step_count : 1;
    double after_steps = has_steps ? sides[1].step_count : 1;
    time_total was = before != NULL ? before->time : (time_total){0};
    time_total is = after != NULL ? after->time : (time_total){0};
    double change_ps = is.self_ps / after_steps - was.self_ps / before_steps;
    if (!either->first->is_step &&
        (combined_is_work(either) || (after != NULL && combined_is_work(after)))) {
        table_add(rows, CELL_SPAN(either->name),
                  CELL_TEXT(before == NULL  ? "new"
                            : after == NULL ? "vanished"
                                            : ""),
                  CELL_US(was.self_ps / before_steps), CELL_US(is.self_ps / after_steps),
                  CELL_US(change_ps), CELL((double)was.count / before_steps),
                  CELL((double)is.count / after_steps));
    }
}

static bool changes_more(const void *context, uint32_t left, uint32_t right)
{
    const table *rows = context;
    uint32_t column = table_column_index(rows, "change_us");
    return fabs(table_number(rows, left, column)) > fabs(table_number(rows, right, column));
}

static void add_ops(const diff_side *sides, table_set *out)
{
    static const table_column COLUMNS[] = {
        {"name", UNIT_TEXT},          {"state", UNIT_TEXT},
        {"before_us", UNIT_US},       {"after_us", UNIT_US},
        {"change_us", UNIT_US},       {"before_calls", UNIT_NUMBER},
        {"after_calls", UNIT_NUMBER}, {NULL}};
    bool has_steps = sides[0].step_count > 0 && sides[1].step_count > 0;
    table *rows = table_set_add(out, "ops",
                                has_steps ? "Self time in each step, by op or scope"
                                          : "Self time in all, by op or scope",
                                COLUMNS);
    for (size_t i = 0; i < sides[0].events.rows.count; i++) {
        add_op(rows, sides, &sides[0].events.rows.items[i]);
    }
    for (size_t i = 0; i < sides[1].events.rows.count; i++) {
        const combined_total *after = &sides[1].events.rows.items[i];
        if (combined_find(&sides[0].events, after) == NULL) {
            add_op(rows, sides, after);
        }
    }
    table_sort_by(rows, changes_more, rows);
}

static void describe(const diff_side *sides, step_change *change)
{
    double before_ps = sides[0].measures[WHOLE].mean_ps;
    double after_ps = sides[1].measures[WHOLE].mean_ps;
    *change = (step_change){before_ps / 1e6, after_ps / 1e6,
                            100 * ratio_of(after_ps - before_ps, before_ps),
                            100 * ratio_of(margin_ps(sides, WHOLE), before_ps)};
    if (isnan(change->percent)) {
        snprintf(change->summary, sizeof change->summary,
                 "Step time is not measured: the %s profile has no whole step.",
                 before_ps > 0 ? "second" : "first");
        return;
    }
    const char *word = isnan(change->margin_percent) ? "Too few steps to tell a change from noise"
                       : fabs(change->percent) <= change->margin_percent
                           ? "No change beyond the noise"
                       : change->percent > 0 ? "Slower"
                                             : "Faster";
    int size =
        snprintf(change->summary, sizeof change->summary,
                 "%s: a step took %.12g ms and now takes %.12g ms, %+.1f%%", word,
                 three_digits(before_ps / 1e9), three_digits(after_ps / 1e9), change->percent);
    size_t used = MIN_OF((size_t)size, sizeof change->summary - 1);
    snprintf(change->summary + used, sizeof change->summary - used,
             isnan(change->margin_percent) ? "." : " (95%% interval %+.1f%% to %+.1f%%).",
             change->percent - change->margin_percent, change->percent + change->margin_percent);
}

static void mention_failure(const profile *capture, const char *which, step_change *change)
{
    size_t used = strlen(change->summary);
    if (profile_failure(capture) != NULL) {
        snprintf(change->summary + used, sizeof change->summary - used,
                 " The %s profile ends in a %s.", which, profile_failure(capture));
    }
}

static void add_tables(const diff_side *sides, table_set *out)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"before_us", UNIT_US},
                                           {"after_us", UNIT_US},
                                           {"change_us", UNIT_US},
                                           {"low_us", UNIT_US},
                                           {"high_us", UNIT_US},
                                           {"change_percent", UNIT_PERCENT},
                                           {"before_steps", UNIT_COUNT},
                                           {"after_steps", UNIT_COUNT},
                                           {NULL}};
    table *steps = table_set_add(out, "steps", "From one step to the next", COLUMNS);
    table *parts = table_set_add(out, "parts", "By part of the step", COLUMNS);
    if (sides[0].samples.count > 0 && sides[1].samples.count > 0) {
        add_change(steps, sides[1].series, sides, WHOLE);
        for (step_part part = 0; part < PART_COUNT; part++) {
            add_change(parts, span_of(step_part_name(part)), sides, part);
        }
        if (!span_equal(sides[0].series, sides[1].series)) {
            table_set_note(out, "The steps are called \"%.*s\" before and \"%.*s\" after.",
                           SPAN_PRINT(sides[0].series), SPAN_PRINT(sides[1].series));
        }
    }
    add_ops(sides, out);
}

stepscope_status diff_run(const profile *before, const profile *after, const tool_options *options,
                          step_change *change, table_set *out, stepscope_error *error)
{
    diff_side sides[2] = {0};
    stepscope_status status = read_side(before, options, SPAN(""), &sides[0], out, error);
    if (status == STEPSCOPE_OK) {
        status = read_side(after, options, sides[0].series, &sides[1], out, error);
    }
    if (status == STEPSCOPE_OK) {
        describe(sides, change);
        mention_failure(before, "first", change);
        mention_failure(after, "second", change);
        add_tables(sides, out);
        status = tool_arrange(out, options, error);
    }
    for (size_t i = 0; i < ARRAY_COUNT(sides); i++) {
        column_release(&sides[i].samples);
        combined_release(&sides[i].events);
        tool_input_release(&sides[i].input);
    }
    return status;
}
