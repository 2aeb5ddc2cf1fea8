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

typedef enum cell_type { CELL_IS_REAL, CELL_IS_SIGNED, CELL_IS_UNSIGNED } cell_type;

/* A number that was not measured is NaN. Text that was not is empty. Whole numbers stay whole,
 * since a double loses those over 2^53. Packed, because a table may have millions of cells. */
typedef struct __attribute__((packed)) table_cell {
    union {
        double real;
        uint64_t whole; /* Its bits, if it is signed. */
        name_id text;
    };
    uint8_t type; /* cell_type, outside the columns of text. */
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
    table_cell number;
} cell_value;

static inline cell_value cell_of_real(double value)
{
    return (cell_value){.number = {.real = isfinite(value) ? value : NAN, .type = CELL_IS_REAL}};
}

static inline cell_value cell_of_signed(int64_t value)
{
    return (cell_value){.number = {.whole = (uint64_t)value, .type = CELL_IS_SIGNED}};
}

static inline cell_value cell_of_unsigned(uint64_t value)
{
    return (cell_value){.number = {.whole = value, .type = CELL_IS_UNSIGNED}};
}

/* A number of any type. */
#define CELL(value)                                                                                \
    _Generic((value), float                                                                        \
             : cell_of_real, double                                                                \
             : cell_of_real, unsigned long                                                         \
             : cell_of_unsigned, unsigned long long                                                \
             : cell_of_unsigned, default                                                           \
             : cell_of_signed)(value)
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

static inline table_cell table_cell_at(const table *rows, size_t row, size_t column)
{
    return rows->cells.items[row * rows->column_count + column];
}

/* Of a cell that is not CELL_IS_REAL. */
static inline __int128 cell_whole(table_cell cell)
{
    return cell.type == CELL_IS_SIGNED ? (__int128)(int64_t)cell.whole : (__int128)cell.whole;
}

/* The nearest double. */
static inline double table_number(const table *rows, size_t row, size_t column)
{
    table_cell cell = table_cell_at(rows, row, column);
    return cell.type == CELL_IS_REAL ? cell.real : (double)cell_whole(cell);
}

static inline span table_text(const table *rows, size_t row, size_t column)
{
    return names_get(&rows->set->texts, table_cell_at(rows, row, column).text);
}

/* Stable; missing numbers go last. Does nothing without such a column. */
void table_sort(table *rows, const char *key, bool falling);

void table_sort_by(table *rows, order_before before, const void *context);

/* Keeps the rows with `text` in any of their text, in either case. */
void table_filter(table *rows, const char *text);
void table_keep_first(table *rows, size_t count);
