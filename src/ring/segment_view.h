/* The agent's side of a trainer's shared memory. Nothing in it is trusted: the trainer may have
 * scribbled on it, and keeps writing while it is read. */
#pragma once

#include "base/error.h"
#include "base/span.h"
#include "ring/layout.h"
#include "ring/ticks.h"

typedef struct segment_view {
    int descriptor;
    segment_header *header; /* NULL unless open. */
    uint32_t ring_bytes;
    uint32_t max_rings;
    uint32_t ring_count; /* Mapped so far. */
    tick_source tick_source;
    int idle_level;
    const ring_header *rings[LAYOUT_MAX_RINGS];
} segment_view;

/* Owns `descriptor`, also on failure. */
stepscope_status segment_view_open(segment_view *view, int descriptor, stepscope_error *error);
void segment_view_release(segment_view *view);

/* Maps the rings that threads have taken since the last call, and returns how many there are. */
uint32_t segment_view_count_rings(segment_view *view);

enum { SEGMENT_NAME_IDS = LAYOUT_NAMES_BYTES / NAME_ALIGNMENT };

span segment_view_name(const segment_view *view, uint32_t name);

/* One reader's place in a ring. */
typedef struct ring_cursor {
    uint64_t next;
    uint64_t lost; /* Records overwritten before they were read. */
} ring_cursor;

uint64_t ring_head(const segment_view *view, uint32_t ring);

/* Copies up to `capacity` records from before `until`, a past head. Returns 0 when done. */
size_t ring_read(const segment_view *view, uint32_t ring, ring_cursor *cursor, uint64_t until,
                 ring_record *out, size_t capacity);

/* A scope that is missing here has reached the ring by the time this returns. */
size_t ring_read_open(const segment_view *view, uint32_t ring, ring_record out[RING_OPEN_SLOTS]);
