/* The totals of what starts in a stretch of time, kept apart for each host and place. */
#pragma once

#include "model/table.h"
#include "server/timeline/timeline.h"

typedef struct timeline_range {
    int64_t begin_ps;
    int64_t end_ps;
    const char *host;   /* NULL for all. */
    const char *tracks; /* Numbers and runs of them, as in "3.5-9"; NULL for all. */
} timeline_range;

stepscope_status timeline_add_up(const timeline *layout, const timeline_range *range,
                                 table_set *out, stepscope_error *error);
