/* Builds today's tables from the steps, stages and advice that the old files' readers find. */
#include "formats/legacy/readers.h"
#include "model/op_name.h"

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
    buffer path = {0};
    stage_append_path(&path, name);
    table_add(rows, CELL_SPAN(stage_own_name(buffer_span(&path))), CELL_SPAN(buffer_span(&path)),
              CELL(stage_depth(buffer_span(&path))), CELL(count), CELL(total_ms * 1e3),
              CELL(self_ms * 1e3));
    out->tables.failed |= path.failed;
    buffer_release(&path);
}

void legacy_finish_stages(ready_result *out)
{
    table *rows = table_set_find(&out->tables, "stages");
    if (rows == NULL) {
        return;
    }
    table_sort(rows, "name", false);
    size_t name = table_column_index(rows, "name");
    size_t width = rows->column_count;
    size_t kept = 0;
    for (size_t row = 0; row < rows->row_count; row++) {
        bool is_new = kept == 0 || table_cell_at(rows, row, name).text !=
                                       table_cell_at(rows, kept - 1, name).text;
        kept += is_new;
        table_cell *target = &rows->cells.items[(kept - 1) * width];
        for (size_t column = 0; column < width; column++) {
            table_unit unit = rows->columns[column].unit;
            if (is_new) {
                target[column] = table_cell_at(rows, row, column);
            } else if (unit == UNIT_COUNT || unit == UNIT_US) {
                target[column].real += table_number(rows, row, column);
            }
        }
    }
    rows->row_count = kept;
    rows->cells.count = kept * width;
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
