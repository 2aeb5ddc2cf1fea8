/* Builds today's tables from the steps, stages and advice that the old files' readers find. */
#include "formats/legacy/readers.h"

#include <stdlib.h>

static const char SERIES[] = "step";

static int compare_steps(const void *left, const void *right)
{
    double a = ((const legacy_step *)left)->step_ps;
    double b = ((const legacy_step *)right)->step_ps;
    return (a > b) - (a < b);
}

static void add_statistics(legacy_steps *steps, table *rows, const ready_result *out)
{
    double count = (double)steps->count;
    double mean_ps = 0;
    double squares = 0;
    qsort(steps->items, steps->count, sizeof *steps->items, compare_steps);
    for (size_t i = 0; i < steps->count; i++) {
        mean_ps += steps->items[i].step_ps / count;
    }
    for (size_t i = 0; i < steps->count; i++) {
        squares += pow(steps->items[i].step_ps - mean_ps, 2);
    }
    double percentiles[] = {0.5, 0.95, 0, 1};
    for (size_t i = 0; i < ARRAY_COUNT(percentiles); i++) {
        double rank = percentiles[i] * (count - 1);
        double below_ps = steps->items[(size_t)rank].step_ps;
        percentiles[i] =
            below_ps + (steps->items[(size_t)ceil(rank)].step_ps - below_ps) * (rank - floor(rank));
    }
    table_add(rows, CELL_TEXT(SERIES), CELL_TEXT(out->host_name), CELL(count), CELL_US(mean_ps),
              CELL_US(percentiles[0]), CELL_US(percentiles[1]), CELL_US(percentiles[2]),
              CELL_US(percentiles[3]), CELL_US(sqrt(ratio_of(squares, count - 1))),
              CELL_TEXT("saved"));
}

void legacy_add_overview(legacy_steps *steps, ready_result *out)
{
    table *statistics = table_set_add(&out->tables, "steps", "Steps", STEP_STATISTICS_COLUMNS);
    table *each = table_set_add(&out->tables, "per_step", "Each step", EACH_STEP_COLUMNS);
    for (size_t i = 0; i < steps->count; i++) {
        const legacy_step *one = &steps->items[i];
        table_add(each, CELL_TEXT(SERIES), CELL_TEXT(out->host_name), CELL(one->number), CELL_NONE,
                  CELL_US(one->step_ps), PART_CELLS(one->part_ps));
    }
    if (steps->count > 0) {
        add_statistics(steps, statistics, out);
    }
    column_release(steps);
}

void legacy_add_input(legacy_steps *steps, ready_result *out)
{
    table *summary = table_set_add(&out->tables, "input", "Wait for input", INPUT_SUMMARY_COLUMNS);
    table *each = table_set_add(&out->tables, "per_step", "Each step", INPUT_STEP_COLUMNS);
    double step_ps = 0;
    double input_ps = 0;
    double most_ps = 0;
    for (size_t i = 0; i < steps->count; i++) {
        const legacy_step *one = &steps->items[i];
        table_add(each, CELL_TEXT(SERIES), CELL_TEXT(out->host_name), CELL(one->number),
                  CELL_US(one->step_ps), CELL_US(one->part_ps[PART_INPUT]),
                  CELL_PERCENT(one->part_ps[PART_INPUT], one->step_ps));
        step_ps += one->step_ps / (double)steps->count;
        input_ps += one->part_ps[PART_INPUT] / (double)steps->count;
        most_ps = fmax(most_ps, one->part_ps[PART_INPUT]);
    }
    if (steps->count > 0) {
        table_add(summary, CELL_TEXT(SERIES), CELL_TEXT(out->host_name), CELL(steps->count),
                  CELL_US(step_ps), CELL_US(input_ps), CELL_US(most_ps),
                  CELL_PERCENT(input_ps, step_ps));
    }
    column_release(steps);
}

void legacy_add_stage(ready_result *out, span name, double count, double total_ms, double self_ms)
{
    table *rows = table_set_get(&out->tables, "stages", "Input ops", INPUT_STAGE_COLUMNS);
    table_add(rows, CELL_SPAN(span_after_last(name, ':')), CELL_SPAN(name), CELL_NONE, CELL(count),
              CELL(total_ms * 1e3), CELL(self_ms * 1e3));
}

void legacy_add_fact(ready_result *out, span key, span value)
{
    if (value.size > 0) {
        table_add(table_set_get(&out->tables, "environment", "Environment", ENVIRONMENT_COLUMNS),
                  CELL_TEXT(out->host_name), CELL_SPAN(key), CELL_SPAN(value));
    }
}

void legacy_add_note(ready_result *out, span markup)
{
    buffer text = {0};
    while (markup.size > 0) {
        span plain = span_take_until(&markup, '<');
        buffer_append(&text, plain.data, plain.size);
        (void)span_take_until(&markup, '>');
    }
    if (text.size > 0) {
        table_set_note(&out->tables, "Saved with the capture: %s", buffer_text(&text));
    }
    out->tables.failed |= text.failed;
    buffer_release(&text);
}
