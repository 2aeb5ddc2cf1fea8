/* Step statistics and splits, the largest scopes, and the run's environment. */
#include "analysis/common/combined.h"
#include "analysis/common/statistics.h"
#include "analysis/tools/tools.h"

#include <stdio.h>

enum { DIGEST_SCOPES = 15 };

/* The whole steps of one series on one host. */
typedef struct series_steps {
    const host_view *view;
    const host_summary *summary;
    const summary_series *series;
    const uint32_t *indices;
    size_t count;
} series_steps;

static bool is_taken(const step *one, unsigned doubts)
{
    return one->cut == 0 && (one->doubt & doubts) == 0;
}

/* A counting sort, which takes a fifth off a report from the cache. `ends` gets where each series
 * ends in `order`. */
static void group_by_series(const host_summary *summary, unsigned doubts, uint32_t *order,
                            uint32_t *ends)
{
    memset(ends, 0, (summary->series.count + 1) * sizeof *ends);
    for (size_t i = 0; i < summary->steps.count; i++) {
        ends[summary->steps.items[i].series + 1] += is_taken(&summary->steps.items[i], doubts);
    }
    for (size_t i = 1; i < summary->series.count; i++) {
        ends[i] += ends[i - 1];
    }
    for (uint32_t i = 0; i < summary->steps.count; i++) {
        if (is_taken(&summary->steps.items[i], doubts)) {
            order[ends[summary->steps.items[i].series]++] = i;
        }
    }
}

static void for_each_series(const tool_input *input, bool for_split, table *rows,
                            void (*add_row)(table *rows, const series_steps *steps))
{
    if (rows == NULL) {
        return;
    }
    FOR_EACH_HOST(view, input)
    {
        const host_summary *summary = for_split ? summary_for_split(view->summary) : view->summary;
        uint32_t *order = storage_resize(
            NULL, 0, (summary->steps.count + summary->series.count + 1) * sizeof *order);
        if (order == NULL) {
            rows->set->failed = true;
            return;
        }
        uint32_t *ends = order + summary->steps.count;
        /* A mean step's split needs all of the step's ops and kernels. */
        unsigned doubts = STEP_BEFORE_THE_TRACER | STEP_STUB |
                          (summary->paced.count > 0 ? ~(unsigned)STEP_OPEN_ENDED : 0);
        group_by_series(summary, for_split ? doubts : 0, order, ends);
        for (size_t i = 0, first = 0; i < summary->series.count; first = ends[i++]) {
            if (ends[i] > first) {
                add_row(rows, &(series_steps){view, summary, &summary->series.items[i],
                                              order + first, ends[i] - first});
            }
        }
        storage_free(order);
    }
    table_sort(rows, "name", false);
}

static void add_statistics_of(table *rows, const series_steps *steps, const step *all)
{
    const host_summary *summary = steps->summary;
    double *values = storage_resize(NULL, 0, steps->count * sizeof *values);
    if (values == NULL) {
        rows->set->failed = true;
        return;
    }
    moments durations = {0};
    double least_ps = INFINITY;
    double most_ps = 0;
    for (size_t i = 0; i < steps->count; i++) {
        values[i] = (double)all[steps->indices[i]].duration_ps;
        moments_add(&durations, values[i]);
        least_ps = fmin(least_ps, values[i]);
        most_ps = fmax(most_ps, values[i]);
    }

    name_id how = steps->series->inferred_from;
    table_add(rows, CELL_SPAN(summary_name(summary, steps->series->name)),
              CELL_TEXT(steps->view->name), CELL(steps->count), CELL_US(durations.mean),
              CELL_US(percentile_of(values, steps->count, 50)),
              CELL_US(percentile_of(values, steps->count, 95)), CELL_US(least_ps), CELL_US(most_ps),
              CELL_US(moments_deviation(&durations)), CELL_TEXT(how == 0 ? "marker" : "inferred"));
    if (how != 0) {
        table_set_note(rows->set, "No steps are marked, so they were inferred: %s.",
                       summary_name(summary, how).data);
    }
    storage_free(values);
}

static void add_statistics_row(table *rows, const series_steps *steps)
{
    add_statistics_of(rows, steps, steps->summary->steps.items);
}

static void add_paced_row(table *rows, const series_steps *steps)
{
    if (steps->summary->paced.count > 0) {
        add_statistics_of(rows, steps, steps->summary->paced.items);
    }
}

void add_step_statistics(const tool_input *input, table_set *out)
{
    for_each_series(input, false, table_set_add(out, "steps", "Steps", STEP_STATISTICS_COLUMNS),
                    add_statistics_row);
}

static void add_breakdown_row(table *rows, const series_steps *steps)
{
    const host_summary *summary = steps->summary;
    double count = (double)steps->count;
    double mean_ps[PART_COUNT] = {0};
    double step_ps = 0;
    double between_ps = 0;
    for (size_t i = 0; i < steps->count; i++) {
        const step *one = &summary_paced_steps(summary)[steps->indices[i]];
        for (size_t part = 0; part < PART_COUNT; part++) {
            mean_ps[part] += (double)one->part_ps[part] / count;
        }
        step_ps += (double)one->duration_ps / count;
        between_ps += (double)step_after_total_ps(one) / count;
    }
    table_add(rows, CELL_SPAN(summary_name(summary, steps->series->name)),
              CELL_TEXT(steps->view->name), CELL_US(step_ps), PART_CELLS(mean_ps),
              CELL_US(between_ps));
    if ((summary->measured_parts & 1U << PART_INPUT) == 0) {
        table_set_note(rows->set, "Input is not measured: put a scope called \"input\" around the "
                                  "wait for a batch.");
    }
}

void add_step_breakdown(const tool_input *input, table_set *out)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT},     {"host", UNIT_TEXT},
                                           {"step_us", UNIT_US},    PART_COLUMNS,
                                           {"between_us", UNIT_US}, {NULL}};
    table *rows = table_set_add(out, "breakdown", "Where a mean step goes", COLUMNS);
    for_each_series(input, true, rows, add_breakdown_row);
    tool_note_steps_without_ops(input, out);
}

static void add_each_step(const tool_input *input, table_set *out)
{
    table *rows = table_set_add(out, "per_step", "Each step", EACH_STEP_COLUMNS);
    FOR_EACH_HOST(view, input)
    {
        const host_summary *summary = view->summary;
        for (size_t i = 0; i < summary->steps.count; i++) {
            const step *one = &summary_paced_steps(summary)[i];
            if (one->cut == 0) {
                table_add(rows,
                          CELL_SPAN(summary_name(summary, summary->series.items[one->series].name)),
                          CELL_TEXT(view->name), CELL(one->number),
                          CELL_US(one->start_ps + view->shift_ps), CELL_US(one->duration_ps),
                          STEP_PART_CELLS(summary, one), CELL_US(step_after_total_ps(one)));
            }
        }
    }
}

void add_cut_steps(const tool_input *input, table_set *out)
{
    static const table_column STEP_COLUMNS[] = {{"name", UNIT_TEXT},  {"host", UNIT_TEXT},
                                                {"step", UNIT_ID},    {"seen_us", UNIT_US},
                                                {"state", UNIT_TEXT}, {NULL}};
    static const table_column SCOPE_COLUMNS[] = {{"host", UNIT_TEXT},
                                                 {"thread", UNIT_TEXT},
                                                 {"name", UNIT_TEXT},
                                                 {"seen_us", UNIT_US},
                                                 {NULL}};
    static const char *const STATES[] = {"empty", "began earlier", "unfinished",
                                         "began earlier, unfinished"};
    table *steps = table_set_add(
        out, "cut_steps", "Steps cut by the capture's edges (not in the statistics)", STEP_COLUMNS);
    table *scopes =
        table_set_add(out, "open_scopes", "Still open when the capture ended", SCOPE_COLUMNS);
    FOR_EACH_HOST(view, input)
    {
        const host_summary *summary = view->summary;
        for (size_t i = 0; i < summary->steps.count; i++) {
            const step *one = &summary->steps.items[i];
            if (one->cut != 0 || (one->doubt & STEP_STUB) != 0) {
                table_add(steps,
                          CELL_SPAN(summary_name(summary, summary->series.items[one->series].name)),
                          CELL_TEXT(view->name), CELL(one->number), CELL_US(one->duration_ps),
                          CELL_TEXT(STATES[one->cut % ARRAY_COUNT(STATES)]));
            }
        }
        for (size_t i = 0; i < summary->open_scopes.count; i++) {
            const open_scope *scope = &summary->open_scopes.items[i];
            table_add(scopes, CELL_TEXT(view->name),
                      CELL_SPAN(summary_name(summary, scope->thread)),
                      CELL_SPAN(summary_name(summary, scope->name)), CELL_US(scope->duration_ps));
        }
    }
}

static void add_environment(const tool_input *input, table_set *out)
{
    table *rows = table_set_add(out, "environment", "Environment", ENVIRONMENT_COLUMNS);
    FOR_EACH_HOST(view, input)
    {
        const host_summary *summary = view->summary;
        cell_value name = CELL_TEXT(view->name);
        char text[512];
        if (summary->facts.framework != FRAMEWORK_UNKNOWN) {
            table_add(rows, name, CELL_TEXT("framework"),
                      CELL_TEXT(framework_name(summary->facts.framework)));
        }
        snprintf(text, sizeof text, "%.3f",
                 (double)(summary->facts.end_ps - summary->facts.begin_ps) / 1e9);
        table_add(rows, name, CELL_TEXT("duration_ms"), CELL_TEXT(text));
        snprintf(text, sizeof text, "%zu", summary->devices.count);
        table_add(rows, name, CELL_TEXT("active_devices"), CELL_TEXT(text));
        if (summary->devices.count > 0 && summary->devices.items[0].model != 0) {
            table_add(rows, name, CELL_TEXT("device_type"),
                      CELL_SPAN(summary_name(summary, summary->devices.items[0].model)));
        }
        for (size_t i = 0; i < summary->environment.count; i++) {
            summary_fact entry = summary->environment.items[i];
            bool is_repeat = false;
            for (size_t j = i - MIN_OF(i, 32); j < i; j++) {
                is_repeat |= memcmp(&summary->environment.items[j], &entry, sizeof entry) == 0;
            }
            if (!is_repeat) {
                table_add(rows, name, CELL_SPAN(summary_name(summary, entry.key)),
                          CELL_SPAN(summary_name(summary, entry.value)));
            }
        }
    }
}

stepscope_status overview_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    add_step_statistics(input, out);
    add_step_breakdown(input, out);
    add_each_step(input, out);
    for_each_series(input, false,
                    table_set_add(out, "device_steps", "Steps, as the device completed them",
                                  STEP_STATISTICS_COLUMNS),
                    add_paced_row);
    add_cut_steps(input, out);
    add_environment(input, out);
    return table_set_status(out, error);
}

void add_top_scopes(const tool_input *input, table_set *out)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"part", UNIT_TEXT},
                                           {"count", UNIT_COUNT},
                                           {"total_us", UNIT_US},
                                           {"self_us", UNIT_US},
                                           {"mean_us", UNIT_US},
                                           {NULL}};
    table *rows = table_set_add(out, "scopes", "Time by scope", COLUMNS);
    combined_totals all = {0};
    combine_work(input, &all);
    out->failed |= all.failed;
    for (size_t i = 0; i < all.rows.count; i++) {
        const combined_total *one = &all.rows.items[i];
        const name_total *first = one->first;
        if (combined_is_work(one) && !first->is_step) {
            table_add(rows, CELL_SPAN(one->name), CELL_TEXT(step_part_name(first->part)),
                      CELL(one->time.count), CELL_US(one->time.total_ps),
                      CELL_US(one->time.self_ps),
                      CELL_US(one->time.total_ps / (double)one->time.count));
        }
    }
    combined_release(&all);
    table_sort(rows, "self_us", true);
    table_keep_first(rows, input->options->limit > 0 ? input->options->limit : DIGEST_SCOPES);
}
