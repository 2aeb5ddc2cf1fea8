/* The tables that a query may name, beside those of events.
 *
 * A tool's tables and columns are known only once it has run, and some tools read every event. So
 * a table is made when SQLite reports that it lacks it. */
#pragma once

#include "model/profile.h"

#include <sqlite3.h>

/* Start from `{database, capture}`. Release it after the database is closed. */
typedef struct catalog {
    sqlite3 *database;
    const profile *capture;
    table_set own;             /* Its notes are for the user. */
    ARRAY_OF(table_set *) ran; /* By place in TOOLS; NULL until that has run. */
    table_set listing;
} catalog;

/* Adds the table of that name. If there is none, the error says why, or which there are. */
stepscope_status catalog_add(catalog *tables, const char *name, stepscope_error *error);
void catalog_release(catalog *tables);
