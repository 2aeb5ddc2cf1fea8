/* The tables whose rows are events: which events each has, and how its columns are worked out. */
#pragma once

#include "query/event_index.h"
#include "query/value.h"

/* What a column's value depends on, if that is less than the event. Rows can then be put in the
 * column's order by counting. */
typedef enum column_basis {
    OF_EVENT,
    OF_LANE,
    OF_KIND,
    OF_PARENTS_KIND,
    OF_STEP,
    OF_ROLE,
    OF_PART,
} column_basis;

/* How a condition on the column spares reading events. */
typedef enum column_search {
    SEARCH_NONE,
    SEARCH_ID,
    SEARCH_STEP,
    SEARCH_START,
    SEARCH_TEXT,
} column_search;

typedef struct event_column {
    const char *name; /* NULL ends a list. */
    const char *type;
    query_value (*read)(event_index *index, lane *one, uint32_t at);
    column_basis basis;
    column_search search;
} event_column;

typedef struct event_view {
    const char *name;
    const event_column *columns;
    bool (*has_track)(const track *line);
    bool (*has_event)(const lane *one, uint32_t at); /* NULL for all of those tracks'. */
} event_view;

/* Ends with a NULL name. */
extern const event_view EVENT_VIEWS[];

/* One argument of an event. */
query_value event_arg_value(event_index *index, event_row row, const char *name);
