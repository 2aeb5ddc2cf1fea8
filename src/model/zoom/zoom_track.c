#include "model/zoom/zoom_track.h"

#include "model/column.h"

#include <stdlib.h>

/* How many rows are tried, so that a track whose events all overlap takes linear time. */
enum { PROBES = 32 };

typedef struct row_packer {
    ARRAY_OF(int64_t) free_from_ps;
    size_t cursor;
} row_packer;

static size_t find_free_row(row_packer *packer, size_t first, int64_t start_ps)
{
    size_t count = packer->free_from_ps.count;
    for (size_t row = first; row < first + PROBES; row++) {
        if (row >= count || packer->free_from_ps.items[row] <= start_ps) {
            return row;
        }
    }
    for (size_t tries = 0; tries < PROBES && first < count; tries++) {
        packer->cursor = packer->cursor + 1 < count ? MAX_OF(packer->cursor + 1, first) : first;
        if (packer->free_from_ps.items[packer->cursor] <= start_ps) {
            return packer->cursor;
        }
    }
    return count;
}

static bool assign_rows(const track *line, uint32_t *row_of, zoom_track *out)
{
    row_packer packer = {0};
    bool done = true;
    for (uint32_t i = 0; i < line->count && done; i++) {
        uint32_t parent = line->parent == NULL ? NO_INDEX : line->parent[i];
        size_t row =
            find_free_row(&packer, parent == NO_INDEX ? 0 : row_of[parent] + 1, line->start_ps[i]);
        if (row >= packer.free_from_ps.count) {
            row = packer.free_from_ps.count;
            done = array_push(&packer.free_from_ps, 0) &&
                   array_push(&out->rows, (zoom_row){.line = line});
        }
        if (done) {
            /* An instant takes room too, or no zoom would part two at the same time. */
            packer.free_from_ps.items[row] = line->start_ps[i] + MAX_OF(line->duration_ps[i], 1);
            out->rows.items[row].count++;
            row_of[i] = row;
        }
    }
    free(packer.free_from_ps.items);
    return done;
}

static bool list_events(const track *line, const uint32_t *row_of, zoom_track *out)
{
    out->events = storage_resize(NULL, 0, line->count * sizeof *out->events);
    if (out->events == NULL) {
        return false;
    }
    size_t first = 0;
    for (zoom_row *row = out->rows.items; row < out->rows.items + out->rows.count; row++) {
        row->events = out->events + first;
        first += row->count;
        row->count = 0;
    }
    for (uint32_t i = 0; i < line->count; i++) {
        zoom_row *row = &out->rows.items[row_of[i]];
        out->events[row->events - out->events + row->count++] = i;
    }
    return true;
}

static bool grow_trees(zoom_track *out)
{
    size_t total = 1;
    for (size_t i = 0; i < out->rows.count; i++) {
        total += zoom_row_node_count(out->rows.items[i].count);
    }
    out->nodes = storage_resize(NULL, 0, total * sizeof *out->nodes);
    zoom_box *next = out->nodes;
    for (size_t i = 0; i < out->rows.count && next != NULL; i++) {
        out->rows.items[i].nodes = next;
        zoom_row_fill_nodes(&out->rows.items[i]);
        next += zoom_row_node_count(out->rows.items[i].count);
    }
    return out->nodes != NULL;
}

bool zoom_track_build(const track *line, zoom_track *out)
{
    *out = (zoom_track){0};
    if (line->count == 0) {
        return true;
    }
    uint32_t *row_of = storage_resize(NULL, 0, line->count * sizeof *row_of);
    bool done = row_of != NULL && assign_rows(line, row_of, out) && list_events(line, row_of, out);
    storage_free(row_of);
    return done && grow_trees(out);
}

bool zoom_track_build_counter(const counter *series, zoom_track *out)
{
    *out = (zoom_track){0};
    zoom_row row = {.samples = series->samples.items,
                    .count = MIN_OF(series->samples.count, UINT32_MAX)};
    return row.count == 0 || (array_push(&out->rows, row) && grow_trees(out));
}

void zoom_track_release(zoom_track *zoom)
{
    free(zoom->rows.items);
    storage_free(zoom->events);
    storage_free(zoom->nodes);
    *zoom = (zoom_track){0};
}

static int compare_indices(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

uint32_t zoom_track_row_of(const zoom_track *zoom, uint32_t event_index)
{
    for (uint32_t i = 0; i < zoom->rows.count; i++) {
        const zoom_row *row = &zoom->rows.items[i];
        if (bsearch(&event_index, row->events, row->count, sizeof event_index, compare_indices)) {
            return i;
        }
    }
    return 0;
}
