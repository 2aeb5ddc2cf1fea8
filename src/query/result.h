/* A query's rows. Unlike a tool's table, a column may hold values of any type, and NULL. */
#pragma once

#include "query/value.h"
#include "render/render.h"

typedef struct result_cell {
    value_type type;
    uint32_t text_size;
    union {
        int64_t whole;
        double real;
        size_t text_offset;
    };
} result_cell;

/* A zeroed one is empty. A failed allocation sets `failed`. */
typedef struct query_result {
    name_table columns; /* Column 0 has name 1. */
    size_t column_count;
    size_t row_count;
    ARRAY_OF(result_cell) cells; /* Both are columns. */
    ARRAY_OF(char) texts;
    name_table notes;
    bool is_cut; /* There were more rows than the limits allow. */
    uint64_t events_read;
    bool failed;
} query_result;

/* A name that is there already gets a number, since JSON would lose one of the two. */
void result_add_column(query_result *result, span name);
void result_add_value(query_result *result, query_value value);
void query_result_release(query_result *result);

static inline const char *result_column_name(const query_result *result, size_t column)
{
    return names_text(&result->columns, (name_id)column + 1);
}

query_value result_value(const query_result *result, size_t row, size_t column);
