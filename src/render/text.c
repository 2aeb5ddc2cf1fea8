/* Tables as text, for people: aligned columns, and quantities in the unit that suits their size. */
#include "base/text.h"
#include "base/short_name.h"
#include "render/render.h"

#include <stdio.h>
#include <stdlib.h>

enum { LINE_WIDTH = 100 };

static void append_scaled(buffer *out, double value, double step, const char *const *units)
{
    while (fabs(value) >= 999.5 && units[1] != NULL) {
        value /= step;
        units++;
    }
    int decimals = fabs(value) >= 99.95 || value == 0 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    buffer_printf(out, "%.*f%s", strcmp(*units, " B") == 0 ? 0 : decimals, value, *units);
}

static void append_grouped(buffer *out, const char *digits)
{
    buffer_append_text(out, digits[0] == '-' ? "-" : "");
    digits += digits[0] == '-';
    for (size_t i = 0, size = strlen(digits); i < size; i++) {
        buffer_append_text(out, i > 0 && (size - i) % 3 == 0 ? "," : "");
        buffer_append_char(out, digits[i]);
    }
}

void render_quantity(buffer *out, double value, table_unit unit)
{
    static const char *const TIMES[] = {" ns", " us", " ms", " s", NULL};
    static const char *const SIZES[] = {" B", " KiB", " MiB", " GiB", " TiB", NULL};
    static const char *const AMOUNTS[] = {"", "k", "M", "G", "T", "P", NULL};
    if (isnan(value) || (value == 0 && unit != UNIT_PERCENT)) {
        buffer_append_text(out, isnan(value) ? "-" : "0");
    } else if (unit == UNIT_US || unit == UNIT_MS) {
        append_scaled(out, value * (unit == UNIT_US ? 1e3 : 1e6), 1000, TIMES);
    } else if (unit == UNIT_BYTES) {
        append_scaled(out, value, 1024, SIZES);
    } else if (unit == UNIT_PERCENT) {
        buffer_printf(out, "%.1f%%", value);
    } else if (unit == UNIT_COUNT) {
        char digits[320];
        snprintf(digits, sizeof digits, "%.0f", value);
        append_grouped(out, digits);
    } else if (unit == UNIT_ID) {
        buffer_printf(out, "%.0f", value);
    } else if (fabs(value) < 1e4 || fabs(value) >= 1e18) {
        buffer_printf(out, "%.4g", value);
    } else {
        append_scaled(out, value, 1000, AMOUNTS);
    }
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static size_t width_of(span text)
{
    size_t width = 0;
    for (size_t i = 0; i < text.size; i++) {
        width += starts_character(text.data[i]);
    }
    return width;
}

static size_t offset_of_character(span text, size_t wanted)
{
    size_t at = 0;
    for (size_t seen = 0; at < text.size; at++) {
        if (starts_character(text.data[at]) && seen++ == wanted) {
            break;
        }
    }
    return at;
}

static void shorten(buffer *cell, size_t max_width, size_t tail_width)
{
    span text = buffer_span(cell);
    size_t width = width_of(text);
    if (max_width < 8 || width <= max_width) {
        return;
    }
    size_t head = offset_of_character(text, max_width - tail_width - 3);
    size_t tail = offset_of_character(text, width - tail_width);
    memset(cell->data + head, '.', 3);
    memmove(cell->data + head + 3, cell->data + tail, text.size - tail);
    cell->size = head + 3 + text.size - tail;
}

/* The key without its unit, since each value shows that. */
static void append_heading(buffer *cell, const table_column *column)
{
    span key = span_of(column->key);
    if (span_ends_with(key, "_us") || span_ends_with(key, "_ms")) {
        key.size -= 3;
    }
    bool is_percent = span_ends_with(key, "_percent");
    key.size -= is_percent ? strlen("percent") : 0;
    text_append_printable(cell, key);
    for (size_t i = 0; i < cell->size; i++) {
        cell->data[i] = cell->data[i] == '_' ? ' ' : cell->data[i];
    }
    buffer_append_text(cell, is_percent ? "%" : "");
}

/* Line 0 is the headings. False if the cell has no value. */
static bool format_cell(buffer *cell, const table *rows, size_t line, size_t column,
                        text_style style)
{
    table_unit unit = rows->columns[column].unit;
    cell->size = 0;
    if (line == 0) {
        append_heading(cell, &rows->columns[column]);
        return false;
    }
    char digits[WHOLE_DIGITS_CAPACITY];
    if ((unit == UNIT_COUNT || unit == UNIT_ID) &&
        render_whole(table_cell_at(rows, line - 1, column), digits)) {
        (unit == UNIT_COUNT ? append_grouped : buffer_append_text)(cell, digits);
        return true;
    }
    if (unit != UNIT_TEXT) {
        render_quantity(cell, table_number(rows, line - 1, column), unit);
        return !isnan(table_number(rows, line - 1, column));
    }
    /* A tree is a table with a "depth". */
    uint32_t depth = column == 0 ? table_column_index(rows, "depth") : NO_INDEX;
    if (depth != NO_INDEX) {
        buffer_printf(cell, "%*s", (int)fmin(fmax(table_number(rows, line - 1, depth), 0), 20), "");
    }
    span text = table_text(rows, line - 1, column);
    bool is_short_name = style.max_text_width > 0 && short_name_append(cell, text);
    if (!is_short_name) {
        text_append_printable(cell, text);
    }
    shorten(cell, style.max_text_width, is_short_name ? 0 : style.max_text_width / 3);
    return cell->size > 0;
}

static void append_line(buffer *out, buffer *cell, const table *rows, size_t line,
                        const size_t *widths, text_style style)
{
    size_t owed = 0; /* Spaces are held back, so that no line ends in one. */
    for (size_t i = 0; i < rows->column_count; i++) {
        if (widths[i] == 0) {
            continue;
        }
        (void)format_cell(cell, rows, line, i, style);
        size_t padding = widths[i] - MIN_OF(widths[i], width_of(buffer_span(cell)));
        bool is_text = rows->columns[i].unit == UNIT_TEXT;
        owed += 2 + (is_text ? 0 : padding);
        if (cell->size > 0) {
            buffer_printf(out, "%*s", (int)owed, "");
            buffer_append(out, cell->data, cell->size);
            owed = 0;
        }
        owed += is_text ? padding : 0;
    }
    buffer_append_char(out, '\n');
}

void render_table_text(buffer *out, const table *rows, text_style style)
{
    size_t shown = style.max_rows == 0 ? rows->row_count : MIN_OF(rows->row_count, style.max_rows);
    size_t *widths = calloc(rows->column_count + 1, sizeof *widths);
    buffer cell = {0};
    for (size_t i = 0; widths != NULL && i < rows->column_count; i++) {
        bool has_value = false;
        for (size_t line = 0; line <= shown; line++) {
            has_value |= format_cell(&cell, rows, line, i, style);
            widths[i] = MAX_OF(widths[i], width_of(buffer_span(&cell)));
        }
        widths[i] = has_value && strcmp(rows->columns[i].key, "depth") != 0 ? widths[i] : 0;
    }
    buffer_printf(out, "%s\n", rows->title);
    for (size_t line = 0; widths != NULL && line <= shown; line++) {
        append_line(out, &cell, rows, line, widths, style);
    }
    size_t hidden = rows->row_count - shown + rows->hidden_count;
    if (hidden > 0) {
        buffer_printf(out, "  and %zu more\n", hidden);
    }
    out->failed |= widths == NULL || cell.failed;
    buffer_release(&cell);
    free(widths);
}

void render_paragraph(buffer *out, size_t indent, span text)
{
    size_t width = 0;
    while (text.size > 0) {
        span word = span_take_until(&text, ' ');
        if (width > 0 && width + 1 + width_of(word) > LINE_WIDTH) {
            buffer_append_char(out, '\n');
            width = 0;
        }
        size_t gap = width == 0 ? indent : 1;
        buffer_printf(out, "%*s", (int)gap, "");
        text_append_printable(out, word);
        width += gap + width_of(word);
    }
    buffer_append_char(out, '\n');
}

void render_text(buffer *out, const table_set *set, text_style style)
{
    for (size_t i = 0; i < set->tables.count; i++) {
        if (set->tables.items[i]->row_count > 0) {
            buffer_append_text(out, out->size > 0 ? "\n" : "");
            render_table_text(out, set->tables.items[i], style);
        }
    }
    for (size_t i = 0; i < set->notes.count; i++) {
        buffer_append_text(out, i == 0 && out->size > 0 ? "\n" : "");
        render_paragraph(out, 0, names_get(&set->texts, set->notes.items[i]));
    }
}
