/* A row of a timeline, which can be read at any zoom in time that depends on the pixels.
 *
 * Its items, events or a counter's samples, are in order and do not overlap. A tree in a flat array
 * sums them up, 16 to a leaf and 4 to a node, at 4 bytes an item. A query descends only into nodes
 * that are wider than its grain, so it reads a few neighbouring nodes for each pixel, and what it
 * reports of a merged box is exact. */
#pragma once

#include "model/host.h"

/* Neighbouring items taken together. An event's value is its duration. */
typedef struct zoom_box {
    int64_t begin_ps;
    int64_t end_ps;
    double sum;
    double least;
    double most;
    uint32_t count;
    uint32_t largest; /* The index, in its track or counter, of the first item of most value. */
} zoom_box;

static inline void zoom_box_absorb(zoom_box *box, const zoom_box *later)
{
    if (box->count == 0) {
        *box = *later;
        return;
    }
    box->largest = later->most > box->most ? later->largest : box->largest;
    box->most = MAX_OF(box->most, later->most);
    box->least = MIN_OF(box->least, later->least);
    box->sum += later->sum;
    box->count += later->count;
    box->end_ps = later->end_ps;
}

typedef struct zoom_row {
    const track *line; /* With `events`, its indices that are in this row. */
    const uint32_t *events;
    const counter_sample *samples; /* Instead of those two. */
    uint32_t count;
    zoom_box *nodes; /* zoom_row_node_count() of them, leaves first. Not owned. */
} zoom_row;

typedef struct zoom_window {
    int64_t begin_ps;
    int64_t end_ps;
    int64_t grain_ps; /* Items that together span no more than this become one box. */
} zoom_window;

typedef void zoom_visitor(void *context, const zoom_box *box);

size_t zoom_row_node_count(uint32_t item_count);
void zoom_row_fill_nodes(const zoom_row *row);

/* The place, in a row of events, of the first that starts at or after the time, or the count. */
size_t zoom_row_first_from(const zoom_row *row, int64_t time_ps);

/* Visits, in order, boxes that hold every item that touches the window: at most two for each grain
 * or part of one, and four more. */
void zoom_row_query(const zoom_row *row, zoom_window window, zoom_visitor *visit, void *context);
