#include "query/output.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* VALUE_TEXT if any value is text, else VALUE_REAL if any is that, and so on. */
static value_type widest_type(const query_result *result, size_t column)
{
    value_type widest = VALUE_NULL;
    for (size_t row = 0; row < result->row_count && widest != VALUE_TEXT; row++) {
        value_type type = result_value(result, row, column).type;
        widest = MAX_OF(widest, type);
    }
    return widest;
}

/* For the dashboard. A moment is no "us", which would round it like a length of time. */
static const char *unit_name(const query_result *result, size_t column)
{
    span name = span_of(result_column_name(result, column));
    value_type type = widest_type(result, column);
    bool is_moment = span_list_has(SPAN("start_us end_us time_us"), ' ', name.data);
    return type == VALUE_TEXT || type == VALUE_NULL || is_moment ? "text"
           : span_ends_with(name, "_us")                         ? "us"
           : span_ends_with(name, "_ms")                         ? "ms"
           : span_ends_with(name, "_percent")                    ? "percent"
           : type == VALUE_WHOLE                                 ? "id"
                                                                 : "number";
}

static void describe(json_writer *json, const query_result *result)
{
    json_begin_array(json, "tables");
    json_begin_object(json, NULL);
    json_write_text(json, "name", "result");
    json_write_text(json, "title", "Result");
    json_write_int(json, "hidden_rows", 0);
    json_begin_array(json, "columns");
    for (size_t i = 0; i < result->column_count; i++) {
        json_begin_object(json, NULL);
        json_write_text(json, "key", result_column_name(result, i));
        json_write_text(json, "unit", unit_name(result, i));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    json_end_array(json);
}

void query_write_json(json_writer *json, const query_result *result)
{
    json_begin_array(json, "rows");
    for (size_t row = 0; row < result->row_count; row++) {
        json_begin_object(json, NULL);
        for (size_t i = 0; i < result->column_count; i++) {
            const char *key = result_column_name(result, i);
            query_value value = result_value(result, row, i);
            if (value.type == VALUE_TEXT) {
                json_write_span(json, key, value.text);
            } else if (value.type == VALUE_WHOLE) {
                json_write_int(json, key, value.whole);
            } else {
                json_write_double(json, key, value.type == VALUE_REAL ? value.real : NAN);
            }
        }
        json_end_object(json);
    }
    json_end_array(json);
    describe(json, result);
    json_begin_array(json, "notes");
    for (name_id i = 1; i < names_count(&result->notes); i++) {
        json_write_span(json, NULL, names_get(&result->notes, i));
    }
    json_end_array(json);
    json_write_text(json, "not_measured", NULL);
    json_write_bool(json, "is_cut", result->is_cut);
    json_write_int(json, "events_read", (int64_t)result->events_read);
}

static void append_number(buffer *out, query_value value, int digits)
{
    if (value.type == VALUE_WHOLE) {
        buffer_printf(out, "%" PRId64, value.whole);
    } else if (value.type == VALUE_REAL) {
        buffer_printf(out, "%.*g", digits, value.real);
    }
}

static cell_value csv_cell(query_value value, table_unit unit, buffer *digits)
{
    if (unit != UNIT_TEXT) {
        return value.type == VALUE_WHOLE  ? CELL(value.whole)
               : value.type == VALUE_REAL ? CELL(value.real)
                                          : CELL_NONE;
    }
    digits->size = 0;
    append_number(digits, value, 15);
    return CELL_SPAN(value.type == VALUE_TEXT ? value.text : buffer_span(digits));
}

stepscope_status query_write_csv(buffer *out, const query_result *result, stepscope_error *error)
{
    for (size_t i = 0; i < result->cells.count; i++) {
        if (result->cells.items[i].text_size > NAME_MAX_BYTES) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "a value of over %d bytes is too long for CSV; use --format json",
                             NAME_MAX_BYTES);
        }
    }
    size_t count = result->column_count;
    table_column *columns = calloc(count + 1, sizeof *columns);
    cell_value *cells = calloc(count + 1, sizeof *cells);
    buffer *digits = calloc(count + 1, sizeof *digits);
    table_set set = {.failed = columns == NULL || cells == NULL || digits == NULL};
    table *rows = NULL;
    if (!set.failed) {
        for (size_t i = 0; i < count; i++) {
            columns[i] =
                (table_column){result_column_name(result, i),
                               widest_type(result, i) == VALUE_TEXT ? UNIT_TEXT : UNIT_NUMBER};
        }
        rows = table_set_add(&set, "", "", columns);
        for (size_t row = 0; row < result->row_count; row++) {
            for (size_t i = 0; i < count; i++) {
                cells[i] = csv_cell(result_value(result, row, i), columns[i].unit, &digits[i]);
            }
            table_add_cells(rows, cells, count);
        }
        for (size_t i = 0; i < count; i++) {
            set.failed |= digits[i].failed;
            buffer_release(&digits[i]);
        }
    }
    stepscope_status status = table_set_status(&set, error);
    if (status == STEPSCOPE_OK) {
        render_csv(out, rows);
    }
    table_set_release(&set);
    free(digits);
    free(cells);
    free(columns);
    return status;
}

/* Line 0 is the headings. Gives the cell's width. */
static size_t format_cell(buffer *cell, const query_result *result, size_t line, size_t column,
                          size_t max_width)
{
    query_value value = line == 0 ? value_of_text(span_of(result_column_name(result, column)))
                                  : result_value(result, line - 1, column);
    cell->size = 0;
    if (value.type == VALUE_TEXT) {
        text_append_printable(cell, value.text);
    } else {
        buffer_append_text(cell, value.type == VALUE_NULL ? "-" : "");
        append_number(cell, value, 12);
    }
    size_t width = 0;
    size_t kept = 0;
    for (size_t i = 0; i < cell->size; i++) {
        bool starts_character = (cell->data[i] & 0xc0) != 0x80;
        width += starts_character;
        kept = width + 3 <= max_width ? i + 1 : kept;
    }
    if (max_width == 0 || width <= max_width) {
        return width;
    }
    cell->size = kept;
    buffer_append_text(cell, "...");
    return max_width;
}

void query_write_text(buffer *out, const query_result *result, size_t max_width)
{
    struct {
        size_t width;
        bool is_text;
    } *columns = calloc(result->column_count + 1, sizeof *columns);
    buffer cell = {0};
    for (size_t i = 0; columns != NULL && i < result->column_count; i++) {
        columns[i].is_text = widest_type(result, i) == VALUE_TEXT;
        for (size_t line = 0; line <= result->row_count; line++) {
            size_t width = format_cell(&cell, result, line, i, max_width);
            columns[i].width = MAX_OF(columns[i].width, width);
        }
    }
    for (size_t line = 0; columns != NULL && line <= result->row_count; line++) {
        size_t owed = 0; /* Spaces are held back, so that no line ends in one. */
        for (size_t i = 0; i < result->column_count; i++) {
            size_t padding = columns[i].width - format_cell(&cell, result, line, i, max_width);
            buffer_printf(out, "%*s%.*s", (int)(owed + (columns[i].is_text ? 0 : padding)), "",
                          SPAN_PRINT(buffer_span(&cell)));
            owed = 2 + (columns[i].is_text ? padding : 0);
        }
        buffer_append_char(out, '\n');
    }
    out->failed |= columns == NULL || cell.failed;
    buffer_release(&cell);
    free(columns);
}
