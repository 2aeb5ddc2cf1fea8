/* The one shape that every result has, whether it is shown as text, JSON, CSV or a page.
 * A failed allocation sets the set's `failed`, so that a tool checks once, at the end. */
#pragma once

#include "base/buffer.h"
#include "model/names.h"
#include "model/order.h"

#include <math.h>

typedef enum table_unit {
    UNIT_TEXT,
    UNIT_COUNT,
    UNIT_ID, /* A whole number that is a label. */
    UNIT_BYTES,
    UNIT_US,
    UNIT_MS,
    UNIT_PERCENT,
    UNIT_NUMBER,
} table_unit;

typedef struct table_column {
    const char *key; /* NULL ends a list of columns. Must outlive the table. */
    table_unit unit;
} table_column;

/* A number that was not measured is NaN. Text that was not is empty. */
typedef union table_cell {
    double number;
    name_id text;
} table_cell;

typedef struct table_set table_set;

typedef struct table {
    table_set *set;
    const char *name; /* Its key in JSON. */
    const char *title;
    const table_column *columns;
    size_t column_count;
    size_t row_count;
    size_t hidden_count; /* Rows that table_keep_first() took away. */
    ARRAY_OF(table_cell) cells;
} table;

/* A zeroed set is empty. It must not move once it has tables. */
struct table_set {
    ARRAY_OF(table *) tables; /* The main one is first. */
    ARRAY_OF(name_id) notes;
    const char *not_measured; /* If set, the profile lacks the data; says how to record it. */
    name_table texts;
    bool failed;
};

typedef struct cell_value {
    span text;
    double number;
} cell_value;

#define CELL(value) ((cell_value){.number = (double)(value)})
#define CELL_NONE CELL(NAN)
#define CELL_SPAN(value) ((cell_value){.text = (value)})
#define CELL_TEXT(value) CELL_SPAN(span_of(value))
#define CELL_US(ps) CELL((double)(ps) / 1e6)

static inline double ratio_of(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

#define CELL_PERCENT(part, whole) CELL(100 * ratio_of((double)(part), (double)(whole)))

/* NULL without memory, which the calls that change a table accept. */
table *table_set_add(table_set *set, const char *name, const char *title,
                     const table_column *columns);
table *table_set_find(const table_set *set, const char *name);

/* The table of that name, which is added if need be. */
table *table_set_get(table_set *set, const char *name, const char *title,
                     const table_column *columns);

void table_set_note(table_set *set, const char *format, ...) PRINTF_LIKE(2);

/* Copies the tables that have rows. Rows join a table with the same name and columns. */
void table_set_append(table_set *set, const table_set *other);
stepscope_status table_set_status(const table_set *set, stepscope_error *error);
void table_set_release(table_set *set);

/* Cells that are left off the end were not measured. */
void table_add_cells(table *rows, const cell_value *values, size_t count);
#define table_add(rows, ...)                                                                       \
    table_add_cells(rows, (const cell_value[]){__VA_ARGS__},                                       \
                    sizeof((const cell_value[]){__VA_ARGS__}) / sizeof(cell_value))

/* NO_INDEX if there is no such column. */
uint32_t table_column_index(const table *rows, const char *key);

static inline double table_number(const table *rows, size_t row, size_t column)
{
    return rows->cells.items[row * rows->column_count + column].number;
}

static inline span table_text(const table *rows, size_t row, size_t column)
{
    return names_get(&rows->set->texts, rows->cells.items[row * rows->column_count + column].text);
}

/* Stable; missing numbers go last. Does nothing without such a column. */
void table_sort(table *rows, const char *key, bool falling);

void table_sort_by(table *rows, order_before before, const void *context);

/* Keeps the rows with `text` in any of their text, in either case. */
void table_filter(table *rows, const char *text);
void table_keep_first(table *rows, size_t count);
