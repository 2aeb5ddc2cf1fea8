#include "analysis/common/tool_arrange.h"

#include <stdlib.h>

static stepscope_status choose_table(table_set *out, const char *name, stepscope_error *error)
{
    table *chosen = table_set_find(out, name);
    buffer known = {0};
    for (size_t i = 0; i < out->tables.count; i++) {
        table *other = out->tables.items[i];
        buffer_list_add(&known, ", ", span_of(other->name));
        if (chosen != NULL && other != chosen) {
            column_release(&other->cells);
            free(other);
        }
    }
    if (chosen == NULL) {
        error_write(error, STEPSCOPE_BAD_ARGUMENT, "no table is called \"%s\"; the tables are: %s",
                    name, buffer_text(&known));
    } else {
        out->tables.items[0] = chosen;
        out->tables.count = 1;
    }
    buffer_release(&known);
    return chosen == NULL ? STEPSCOPE_BAD_ARGUMENT : STEPSCOPE_OK;
}

static stepscope_status sort_tables(table_set *out, const char *sort, stepscope_error *error)
{
    bool reversed = sort[0] == '-';
    const char *key = sort + reversed;
    bool found = false;
    for (size_t i = 0; i < out->tables.count; i++) {
        table *rows = out->tables.items[i];
        uint32_t column = table_column_index(rows, key);
        if (column != NO_INDEX) {
            table_unit unit = rows->columns[column].unit;
            table_sort(rows, key, (unit != UNIT_TEXT && unit != UNIT_ID) != reversed);
            found = true;
        }
    }
    if (found) {
        return STEPSCOPE_OK;
    }
    buffer known = {0};
    for (const table_column *column = out->tables.items[0]->columns; column->key != NULL;
         column++) {
        buffer_list_add(&known, ", ", span_of(column->key));
    }
    error_write(error, STEPSCOPE_BAD_ARGUMENT, "no column is called \"%s\"; the columns are: %s",
                key, buffer_text(&known));
    buffer_release(&known);
    return STEPSCOPE_BAD_ARGUMENT;
}

stepscope_status tool_arrange(table_set *out, const tool_options *options, stepscope_error *error)
{
    TRY(table_set_status(out, error));
    if (options->table != NULL && out->tables.count > 0) {
        TRY(choose_table(out, options->table, error));
    }
    if (options->sort != NULL && out->tables.count > 0) {
        TRY(sort_tables(out, options->sort, error));
    }
    for (size_t i = 0; i < out->tables.count; i++) {
        if (options->filter != NULL) {
            table_filter(out->tables.items[i], options->filter);
        }
        table_keep_first(out->tables.items[i], options->limit > 0 ? options->limit : SIZE_MAX);
    }
    return table_set_status(out, error);
}
