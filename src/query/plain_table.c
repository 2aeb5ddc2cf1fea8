#include "query/plain_table.h"

#include "query/value.h"

#include <stdlib.h>

typedef struct plain_table {
    sqlite3_vtab base;
    const table *rows;
} plain_table;

typedef struct plain_cursor {
    sqlite3_vtab_cursor base;
    size_t row;
} plain_cursor;

static const table *rows_of(const sqlite3_vtab_cursor *base)
{
    return ((const plain_table *)base->pVtab)->rows;
}

static int table_connect(sqlite3 *database, void *context, int count, const char *const *words,
                         sqlite3_vtab **out, char **message)
{
    (void)count;
    (void)words;
    (void)message;
    const table *rows = context;
    sqlite3_str *text = sqlite3_str_new(database);
    for (size_t i = 0; i < rows->column_count; i++) {
        sqlite3_str_appendf(text, "%s\"%w\" %s", i == 0 ? "CREATE TABLE x(" : ", ",
                            rows->columns[i].key,
                            rows->columns[i].unit == UNIT_TEXT ? "TEXT" : "NUMERIC");
    }
    sqlite3_str_appendall(text, ")");
    char *schema = sqlite3_str_finish(text);
    int code = schema == NULL ? SQLITE_NOMEM : sqlite3_declare_vtab(database, schema);
    sqlite3_free(schema);
    plain_table *made = code == SQLITE_OK ? calloc(1, sizeof *made) : NULL;
    if (made == NULL) {
        return code == SQLITE_OK ? SQLITE_NOMEM : code;
    }
    made->rows = rows;
    *out = &made->base;
    return SQLITE_OK;
}

static int table_disconnect(sqlite3_vtab *base)
{
    free(base);
    return SQLITE_OK;
}

static int table_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    info->estimatedRows = (sqlite3_int64)((plain_table *)base)->rows->row_count + 1;
    info->estimatedCost = (double)info->estimatedRows;
    return SQLITE_OK;
}

static int cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
    (void)base;
    plain_cursor *cursor = calloc(1, sizeof *cursor);
    *out = (sqlite3_vtab_cursor *)cursor;
    return *out == NULL ? SQLITE_NOMEM : SQLITE_OK;
}

static int cursor_close(sqlite3_vtab_cursor *base)
{
    free(base);
    return SQLITE_OK;
}

static int cursor_start(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                        sqlite3_value **values)
{
    (void)number;
    (void)plan;
    (void)count;
    (void)values;
    ((plain_cursor *)base)->row = 0;
    return SQLITE_OK;
}

static int cursor_next(sqlite3_vtab_cursor *base)
{
    ((plain_cursor *)base)->row++;
    return SQLITE_OK;
}

static int cursor_has_ended(sqlite3_vtab_cursor *base)
{
    return ((plain_cursor *)base)->row >= rows_of(base)->row_count;
}

static query_value value_at(const table *rows, size_t row, size_t column)
{
    table_unit unit = rows->columns[column].unit;
    if (unit == UNIT_TEXT) {
        return value_of_text(table_text(rows, row, column));
    }
    table_cell cell = table_cell_at(rows, row, column);
    if (cell.type != CELL_IS_REAL) {
        return cell.type == CELL_IS_SIGNED ? value_of_whole((int64_t)cell.whole)
                                           : value_of_unsigned(cell.whole);
    }
    bool is_whole =
        (unit == UNIT_COUNT || unit == UNIT_ID || unit == UNIT_BYTES) && fabs(cell.real) < 0x1p62;
    return is_whole ? value_of_whole(llround(cell.real)) : value_of_real(cell.real);
}

static int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    value_return(context, value_at(rows_of(base), ((plain_cursor *)base)->row, (size_t)column));
    return SQLITE_OK;
}

static int cursor_id(sqlite3_vtab_cursor *base, sqlite3_int64 *out)
{
    *out = (sqlite3_int64)((plain_cursor *)base)->row;
    return SQLITE_OK;
}

int plain_table_add(sqlite3 *database, const char *name, table *rows)
{
    static const sqlite3_module MODULE = {
        .xConnect = table_connect,
        .xBestIndex = table_plan,
        .xDisconnect = table_disconnect,
        .xOpen = cursor_open,
        .xClose = cursor_close,
        .xFilter = cursor_start,
        .xNext = cursor_next,
        .xEof = cursor_has_ended,
        .xColumn = cursor_column,
        .xRowid = cursor_id,
    };
    return sqlite3_create_module(database, name, &MODULE, rows);
}
