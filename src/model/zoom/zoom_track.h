/* A track or a counter laid out as rows. It borrows the original, and threads may share it. */
#pragma once

#include "model/zoom/zoom_row.h"

typedef struct zoom_track {
    ARRAY_OF(zoom_row) rows; /* From the top. An event lies below its parent. */
    uint32_t *events;
    zoom_box *nodes;
} zoom_track;

/* Both are false without memory; release `out` in either case. The track needs only its starts
 * and durations, and may have no `parent` column. */
bool zoom_track_build(const track *line, zoom_track *out);
bool zoom_track_build_counter(const counter *series, zoom_track *out);
void zoom_track_release(zoom_track *zoom);

/* The row that an event is in. */
uint32_t zoom_track_row_of(const zoom_track *zoom, uint32_t event_index);
