/* EVENT_VIEWS as SQLite's virtual tables, which read the model's columns in place.
 *
 * A condition on an id, a step, a start or a name only narrows what is read. SQLite tests it again,
 * so a narrowing may let too much through, and never too little. */
#pragma once

#include "query/event_index.h"

#include <sqlite3.h>

/* Adds the tables and the function arg(). `index` must outlive the database. */
int event_tables_add(sqlite3 *database, event_index *index);
