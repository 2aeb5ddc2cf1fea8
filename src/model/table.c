#include "model/table.h"

#include <stdlib.h>

table *table_set_add(table_set *set, const char *name, const char *title,
                     const table_column *columns)
{
    table *rows = calloc(1, sizeof *rows);
    if (rows == NULL || !array_push(&set->tables, rows)) {
        free(rows);
        set->failed = true;
        return NULL;
    }
    *rows = (table){.set = set, .name = name, .title = title, .columns = columns};
    while (columns[rows->column_count].key != NULL) {
        rows->column_count++;
    }
    return rows;
}

table *table_set_find(const table_set *set, const char *name)
{
    for (size_t i = 0; i < set->tables.count; i++) {
        if (strcmp(set->tables.items[i]->name, name) == 0) {
            return set->tables.items[i];
        }
    }
    return NULL;
}

table *table_set_get(table_set *set, const char *name, const char *title,
                     const table_column *columns)
{
    table *found = table_set_find(set, name);
    return found != NULL && found->columns == columns ? found
                                                      : table_set_add(set, name, title, columns);
}

void table_set_note(table_set *set, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    name_id note = names_vformat(&set->texts, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < set->notes.count; i++) {
        if (set->notes.items[i] == note) {
            return;
        }
    }
    set->failed |= !array_push(&set->notes, note);
}

/* The cells of a new last row, or NULL. */
static table_cell *add_row(table *rows)
{
    if (rows == NULL) {
        return NULL;
    }
    if (!column_reserve(&rows->cells, rows->cells.count + rows->column_count)) {
        rows->set->failed = true;
        return NULL;
    }
    rows->cells.count += rows->column_count;
    return rows->cells.items + rows->row_count++ * rows->column_count;
}

void table_set_append(table_set *set, const table_set *other)
{
    for (size_t i = 0; i < other->tables.count; i++) {
        const table *from = other->tables.items[i];
        table *to = from->row_count == 0
                        ? NULL
                        : table_set_get(set, from->name, from->title, from->columns);
        table_cell *cells = NULL;
        for (size_t row = 0; row < from->row_count && (cells = add_row(to)) != NULL; row++) {
            for (size_t column = 0; column < from->column_count; column++) {
                if (from->columns[column].unit == UNIT_TEXT) {
                    cells[column].text = names_add(&set->texts, table_text(from, row, column));
                } else {
                    cells[column] = table_cell_at(from, row, column);
                }
            }
        }
    }
    for (size_t i = 0; i < other->notes.count; i++) {
        table_set_note(set, "%s", names_text(&other->texts, other->notes.items[i]));
    }
}

stepscope_status table_set_status(const table_set *set, stepscope_error *error)
{
    return set->failed || set->texts.failed ? error_no_memory(error) : STEPSCOPE_OK;
}

void table_set_release(table_set *set)
{
    for (size_t i = 0; i < set->tables.count; i++) {
        column_release(&set->tables.items[i]->cells);
        free(set->tables.items[i]);
    }
    free(set->tables.items);
    free(set->notes.items);
    names_release(&set->texts);
    *set = (table_set){0};
}

void table_add_cells(table *rows, const cell_value *values, size_t count)
{
    table_cell *cells = add_row(rows);
    for (size_t i = 0; cells != NULL && i < rows->column_count; i++) {
        cell_value value = i < count ? values[i] : CELL_NONE;
        if (rows->columns[i].unit == UNIT_TEXT) {
            cells[i].text = names_add(&rows->set->texts, value.text);
        } else {
            cells[i] = value.number;
        }
    }
}

uint32_t table_column_index(const table *rows, const char *key)
{
    for (uint32_t i = 0; i < rows->column_count; i++) {
        if (strcmp(rows->columns[i].key, key) == 0) {
            return i;
        }
    }
    return NO_INDEX;
}

typedef struct row_order {
    const table *rows;
    uint32_t column;
    bool falling;
} row_order;

static bool row_before(const void *context, uint32_t left, uint32_t right)
{
    const row_order *by = context;
    if (by->rows->columns[by->column].unit == UNIT_TEXT) {
        int order = strcmp(table_text(by->rows, left, by->column).data,
                           table_text(by->rows, right, by->column).data);
        return by->falling ? order > 0 : order < 0;
    }
    table_cell first = table_cell_at(by->rows, by->falling ? right : left, by->column);
    table_cell second = table_cell_at(by->rows, by->falling ? left : right, by->column);
    if (first.type != CELL_IS_REAL && second.type != CELL_IS_REAL) {
        return cell_whole(first) < cell_whole(second);
    }
    double a = table_number(by->rows, left, by->column);
    double b = table_number(by->rows, right, by->column);
    return isnan(b) ? !isnan(a) : by->falling ? a > b : a < b;
}

void table_sort(table *rows, const char *key, bool falling)
{
    row_order by = {rows, rows == NULL ? NO_INDEX : table_column_index(rows, key), falling};
    if (by.column != NO_INDEX) {
        table_sort_by(rows, row_before, &by);
    }
}

void table_sort_by(table *rows, order_before before, const void *context)
{
    if (rows == NULL || rows->row_count < 2) {
        return;
    }
    size_t row_size = rows->column_count * sizeof(table_cell);
    uint32_t *order = order_by(rows->row_count, before, context);
    table_cell *sorted = order == NULL ? NULL : storage_resize(NULL, 0, rows->row_count * row_size);
    if (sorted == NULL) {
        rows->set->failed = true;
    } else {
        for (size_t i = 0; i < rows->row_count; i++) {
            memcpy(sorted + i * rows->column_count,
                   rows->cells.items + order[i] * rows->column_count, row_size);
        }
        storage_free(rows->cells.items);
        rows->cells.items = sorted;
        rows->cells.capacity = rows->cells.count;
    }
    storage_free(order);
}

static bool row_has_text(const table *rows, size_t row, const char *text)
{
    for (size_t column = 0; column < rows->column_count; column++) {
        if (rows->columns[column].unit == UNIT_TEXT &&
            strcasestr(table_text(rows, row, column).data, text) != NULL) {
            return true;
        }
    }
    return false;
}

void table_filter(table *rows, const char *text)
{
    size_t kept = 0;
    for (size_t row = 0; row < rows->row_count; row++) {
        if (row_has_text(rows, row, text)) {
            memmove(rows->cells.items + kept++ * rows->column_count,
                    rows->cells.items + row * rows->column_count,
                    rows->column_count * sizeof(table_cell));
        }
    }
    rows->row_count = kept;
    rows->cells.count = kept * rows->column_count;
}

void table_keep_first(table *rows, size_t count)
{
    if (rows != NULL && rows->row_count > count) {
        rows->hidden_count += rows->row_count - count;
        rows->row_count = count;
        rows->cells.count = count * rows->column_count;
    }
}
