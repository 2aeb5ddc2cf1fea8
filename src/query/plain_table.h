/* A tool's table as a virtual table of SQLite, read in place. */
#pragma once

#include "model/table.h"

#include <sqlite3.h>

/* `rows` must outlive the database. */
int plain_table_add(sqlite3 *database, const char *name, table *rows);
