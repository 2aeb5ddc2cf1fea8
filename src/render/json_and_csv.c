/* Tables as JSON and CSV, for programs: every digit that means something, and no units. */
#include "base/text.h"
#include "render/render.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const UNIT_NAMES[] = {"text", "count", "id",      "bytes",
                                         "us",   "ms",    "percent", "number"};

/* A double's last digits are noise from adding; a picosecond is the finest that is recorded. */
static double tidy(double value, table_unit unit)
{
    double scale = unit == UNIT_US ? 1e6 : unit == UNIT_MS ? 1e9 : unit == UNIT_PERCENT ? 1e4 : 0;
    double rounded = scale > 0 && fabs(value) * scale < 1e15 ? round(value * scale) / scale : value;
    return rounded == 0 ? 0 : rounded;
}

static bool is_whole(double value, table_unit unit)
{
    return unit <= UNIT_BYTES && fabs(value) < 9e18;
}

bool render_whole(table_cell cell, char out[WHOLE_DIGITS_CAPACITY])
{
    if (cell.type == CELL_IS_SIGNED) {
        snprintf(out, WHOLE_DIGITS_CAPACITY, "%" PRId64, (int64_t)cell.whole);
    } else if (cell.type == CELL_IS_UNSIGNED) {
        snprintf(out, WHOLE_DIGITS_CAPACITY, "%" PRIu64, cell.whole);
    }
    return cell.type != CELL_IS_REAL;
}

void render_cell_json(json_writer *json, const table *rows, size_t row, size_t column)
{
    const table_column *heading = &rows->columns[column];
    if (heading->unit == UNIT_TEXT) {
        json_write_span(json, heading->key, table_text(rows, row, column));
        return;
    }
    double value = table_number(rows, row, column);
    char digits[WHOLE_DIGITS_CAPACITY];
    if (render_whole(table_cell_at(rows, row, column), digits)) {
        json_write_raw(json, heading->key, span_of(digits));
    } else if (is_whole(value, heading->unit)) {
        json_write_int(json, heading->key, llround(value));
    } else {
        json_write_double(json, heading->key, tidy(value, heading->unit));
    }
}

void render_rows_json(json_writer *json, const char *key, const table *rows)
{
    json_begin_array(json, key);
    for (size_t row = 0; rows != NULL && row < rows->row_count; row++) {
        json_begin_object(json, NULL);
        for (size_t column = 0; column < rows->column_count; column++) {
            render_cell_json(json, rows, row, column);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

void render_notes_json(json_writer *json, const table_set *set)
{
    json_begin_array(json, "notes");
    for (size_t i = 0; i < set->notes.count; i++) {
        json_write_span(json, NULL, names_get(&set->texts, set->notes.items[i]));
    }
    json_end_array(json);
}

static void describe_table(json_writer *json, const table *rows)
{
    json_begin_object(json, NULL);
    json_write_text(json, "name", rows->name);
    json_write_text(json, "title", rows->title);
    json_write_int(json, "hidden_rows", (int64_t)rows->hidden_count);
    json_begin_array(json, "columns");
    for (size_t i = 0; i < rows->column_count; i++) {
        json_begin_object(json, NULL);
        json_write_text(json, "key", rows->columns[i].key);
        json_write_text(json, "unit", UNIT_NAMES[rows->columns[i].unit]);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void render_set_json(json_writer *json, const table_set *set)
{
    render_rows_json(json, "rows", set->tables.count == 0 ? NULL : set->tables.items[0]);
    for (size_t i = 1; i < set->tables.count; i++) {
        render_rows_json(json, set->tables.items[i]->name, set->tables.items[i]);
    }
    json_begin_array(json, "tables");
    for (size_t i = 0; i < set->tables.count; i++) {
        describe_table(json, set->tables.items[i]);
    }
    json_end_array(json);
    render_notes_json(json, set);
    json_write_text(json, "not_measured", set->not_measured);
}

/* Spreadsheets skip leading spaces, and then run what starts with one of these. */
static bool would_be_formula(span text)
{
    size_t at = 0;
    while (at < text.size && text.data[at] == ' ') {
        at++;
    }
    return at < text.size && text.data[at] != '\0' && strchr("=+-@", text.data[at]) != NULL;
}

static void append_csv_text(buffer *out, span text)
{
    bool needs_quotes =
        span_contains(text, ",") || span_contains(text, "\"") || span_contains(text, ";");
    buffer_append_text(out, needs_quotes ? "\"" : "");
    buffer_append_text(out, would_be_formula(text) ? "'" : "");
    while (span_contains(text, "\"")) {
        text_append_printable(out, span_take_until(&text, '"'));
        buffer_append_text(out, "\"\"");
    }
    text_append_printable(out, text);
    buffer_append_text(out, needs_quotes ? "\"" : "");
}

void render_csv(buffer *out, const table *rows)
{
    for (size_t i = 0; i < rows->column_count; i++) {
        append_csv_text(out, span_of(rows->columns[i].key));
        buffer_append_char(out, i + 1 < rows->column_count ? ',' : '\n');
    }
    for (size_t row = 0; row < rows->row_count; row++) {
        for (size_t i = 0; i < rows->column_count; i++) {
            table_unit unit = rows->columns[i].unit;
            double value = unit == UNIT_TEXT ? NAN : table_number(rows, row, i);
            char digits[WHOLE_DIGITS_CAPACITY];
            if (unit == UNIT_TEXT) {
                append_csv_text(out, table_text(rows, row, i));
            } else if (render_whole(table_cell_at(rows, row, i), digits)) {
                buffer_append_text(out, digits);
            } else if (!isnan(value)) {
                buffer_printf(out, is_whole(value, unit) ? "%.0f" : "%.15g", tidy(value, unit));
            }
            buffer_append_char(out, i + 1 < rows->column_count ? ',' : '\n');
        }
    }
}
