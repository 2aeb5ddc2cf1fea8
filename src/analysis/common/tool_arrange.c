#include "analysis/common/tool_arrange.h"

#include "analysis/common/groups.h"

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

/* Neighbouring steps of one series on one host. */
typedef struct step_group {
    size_t seen;
    size_t first; /* These two are rows. */
    size_t slowest;
} step_group;

static bool is_kept_earlier(const void *is_kept, uint32_t left, uint32_t right)
{
    return ((const bool *)is_kept)[left] && !((const bool *)is_kept)[right];
}

static span text_under(const table *rows, size_t row, const char *key)
{
    uint32_t column = table_column_index(rows, key);
    return column == NO_INDEX ? SPAN("") : table_text(rows, row, column);
}

/* The slowest steps must stay, and so must some ordinary ones. */
static void thin_steps(table *rows, uint32_t length_column, size_t limit)
{
    size_t stride = 2 * ((rows->row_count + limit - 1) / limit);
    bool *is_kept = calloc(rows->row_count, sizeof *is_kept);
    group_table groups = {.record_size = sizeof(step_group)};
    size_t kept = 0;
    for (size_t row = 0; row < rows->row_count && is_kept != NULL; row++) {
        step_group *group = group_of(&groups, text_under(rows, row, "name"),
                                     text_under(rows, row, "host"), text_under(rows, row, "core"));
        if (group == NULL) {
            break;
        }
        bool is_first = group->seen++ % stride == 0;
        if (is_first || table_number(rows, row, length_column) >
                            table_number(rows, group->slowest, length_column)) {
            /* The first of a group stays, whatever follows. */
            bool replaces = !is_first && group->slowest != group->first;
            is_kept[group->slowest] &= !replaces;
            kept += !replaces;
            is_kept[row] = true;
            group->first = is_first ? row : group->first;
            group->slowest = row;
        }
    }
    rows->set->failed |= !groups_release(&groups) || is_kept == NULL;
    if (is_kept != NULL) {
        table_sort_by(rows, is_kept_earlier, is_kept);
        table_keep_first(rows, kept);
        table_set_note(rows->set, "Of every %zu steps, \"%s\" has the first and the slowest.",
                       stride, rows->title);
    }
    free(is_kept);
}

static void limit_rows(table *rows, const tool_options *options)
{
    if (options->limit == 0 || rows->row_count <= options->limit) {
        return;
    }
    uint32_t length_column = table_column_index(rows, "step_us");
    if (options->thins_steps && length_column != NO_INDEX &&
        table_column_index(rows, "step") != NO_INDEX) {
        thin_steps(rows, length_column, options->limit);
    } else {
        table_keep_first(rows, options->limit);
    }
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
        limit_rows(out->tables.items[i], options);
    }
    return table_set_status(out, error);
}
