/* Tables as text, JSON and CSV. Text from a profile stays text in all three: no escape reaches a
 * terminal, and no formula a spreadsheet. */
#pragma once

#include "model/table.h"
#include "wire/json_writer.h"

typedef struct text_style {
    size_t max_rows;       /* In each table; 0 for all. */
    size_t max_text_width; /* Longer cells lose their middle; 0 for no limit. */
} text_style;

/* Leaves out tables without rows and columns without values. The notes come last. */
void render_text(buffer *out, const table_set *set, text_style style);
void render_table_text(buffer *out, const table *rows, text_style style);

/* Appends printable text, wrapped at spaces, with `indent` spaces before each line. */
void render_paragraph(buffer *out, size_t indent, span text);

/* "19.9 ms", "3.2 MiB", "1,024" ... */
void render_quantity(buffer *out, double value, table_unit unit);

/* Every digit of a cell that holds a whole number. False, with nothing written, for any other. */
enum { WHOLE_DIGITS_CAPACITY = 24 };
bool render_whole(table_cell cell, char out[WHOLE_DIGITS_CAPACITY]);

/* One member of an object, under its column's key. */
void render_cell_json(json_writer *json, const table *rows, size_t row, size_t column);

/* An array of objects. What was not measured is null. */
void render_rows_json(json_writer *json, const char *key, const table *rows);

/* Members of an object that the caller opened: "rows" (the main table), each further table under
 * its name, "tables" (name, title, hidden_rows and the columns' keys and units, of all of them),
 * "notes", and "not_measured" (null, or how to record the data). */
void render_set_json(json_writer *json, const table_set *set);
void render_notes_json(json_writer *json, const table_set *set);

void render_csv(buffer *out, const table *rows);
