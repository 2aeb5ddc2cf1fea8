#include "formats/nsight/database.h"

#include "model/storage.h"

enum { HEADER_BYTES = 100, WRITE_VERSION = 18, READ_VERSION = 19, WRITE_AHEAD = 2 };

stepscope_status nsight_database_open(span bytes, nsight_database *out, stepscope_error *error)
{
    *out = (nsight_database){0};
    /* Tools that index an export may leave it in a mode that SQLite cannot open from memory. */
    if (bytes.size > HEADER_BYTES && bytes.data[READ_VERSION] == WRITE_AHEAD) {
        if ((out->copy = storage_resize(NULL, 0, bytes.size)) == NULL) {
            return error_no_memory(error);
        }
        bytes.data = memcpy(out->copy, bytes.data, bytes.size);
        out->copy[WRITE_VERSION] = out->copy[READ_VERSION] = 1;
    }
    sqlite3_int64 size = (sqlite3_int64)bytes.size;
    if (sqlite3_open_v2(":memory:", &out->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK ||
        sqlite3_deserialize(out->handle, "main", (unsigned char *)bytes.data, size, size,
                            SQLITE_DESERIALIZE_READONLY) != SQLITE_OK) {
        return error_no_memory(error);
    }
    (void)sqlite3_drop_modules(out->handle, NULL);
    (void)sqlite3_db_config(out->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    (void)sqlite3_db_config(out->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    /* Nothing is written. This lets a file that is cut short be read as far as it goes. */
    (void)sqlite3_db_config(out->handle, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    int code = sqlite3_exec(out->handle, "PRAGMA cell_size_check = ON; SELECT 1 FROM sqlite_master",
                            NULL, NULL, NULL);
    return code == SQLITE_OK ? STEPSCOPE_OK
           : code == SQLITE_NOMEM
               ? error_no_memory(error)
               : error_set(error, STEPSCOPE_BAD_DATA, "the database is cut short or damaged (%s)",
                           sqlite3_errmsg(out->handle));
}

void nsight_database_close(nsight_database *database)
{
    sqlite3_close(database->handle);
    storage_free(database->copy);
}

bool nsight_has_table(sqlite3 *handle, const char *name)
{
    sqlite3_stmt *row =
        nsight_prepare(handle, "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?");
    bool found = row != NULL && sqlite3_bind_text(row, 1, name, -1, SQLITE_STATIC) == SQLITE_OK &&
                 sqlite3_step(row) == SQLITE_ROW;
    sqlite3_finalize(row);
    return found;
}

sqlite3_stmt *nsight_prepare(sqlite3 *handle, const char *sql)
{
    sqlite3_stmt *made = NULL;
    (void)sqlite3_prepare_v2(handle, sql, -1, &made, NULL);
    return made;
}

span nsight_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text == NULL ? SPAN("") : (span){text, (size_t)sqlite3_column_bytes(row, column)};
}
