/* An export's bytes, opened as a database that can run no code of the file's own. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <sqlite3.h>

typedef struct nsight_database {
    sqlite3 *handle;
    char *copy; /* Of the bytes, if they had to be changed. */
} nsight_database;

/* Borrows `bytes`, which start with SQLite's header. Close `out` in either case. */
stepscope_status nsight_database_open(span bytes, nsight_database *out, stepscope_error *error);
void nsight_database_close(nsight_database *database);

/* An export has only the tables that it has rows for. */
bool nsight_has_table(sqlite3 *handle, const char *name);

/* NULL if the tables do not allow it. */
sqlite3_stmt *nsight_prepare(sqlite3 *handle, const char *sql);

span nsight_text(sqlite3_stmt *row, int column);
