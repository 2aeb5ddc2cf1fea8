/* Puts events in a column's order, in time linear in their number.
 *
 * SQLite groups by sorting copies of the rows, which is most of the cost of a GROUP BY. It skips
 * that for a table that delivers them in order. A name, a thread or a step is shared by many
 * events, so only the distinct values are compared, and the events are placed by counting. */
#pragma once

#include "query/event_columns.h"

typedef ARRAY_OF(event_row) event_rows; /* A column. */

/* Stable. The column's basis must not be OF_EVENT. False without memory. */
bool event_rows_sort(event_index *index, event_rows *rows, const event_column *column,
                     bool falling);
