/* A copy of what one trainer's rings hold for a capture, to which other sources add counters.
 * Times stay in the trainer's ticks. */
#pragma once

#include "agent/process/step_history.h"
#include "base/buffer.h"

/* Half a gibibyte of records. A recording that reaches it ends early. */
enum { SNAPSHOT_MAX_RECORDS = 1 << 24, SNAPSHOT_MAX_ADDED_NAMES = 512 };

/* Names of the agent's own, numbered after the trainer's. */
enum {
    NAME_ADDED = SEGMENT_NAME_IDS,
    NAME_PARTS = NAME_ADDED + SNAPSHOT_MAX_ADDED_NAMES,
    NAME_STEP_NUM = NAME_PARTS + HISTORY_PARTS,
    NAME_ROOT,
    NAME_PARTIAL_STEP,
    NAME_UNFINISHED,
    NAME_BEGAN_EARLIER,
    NAME_VALUE,
    NAME_ALLOCATION,
    NAME_DEALLOCATION,
    NAME_ALLOCATOR,
    NAME_REQUESTED_BYTES,
    NAME_ALLOCATION_BYTES,
    NAME_ADDRESS,
    NAME_MARKERS, /* And the next two, by marker_kind. */
    NAME_COUNT = NAME_MARKERS + MARKERS_BEGIN,
};

/* The end of a scope that was still open. */
#define END_UNKNOWN UINT64_MAX

typedef ARRAY_OF(ring_record) record_list;

typedef struct snapshot_argument {
    uint64_t owner_start;
    uint32_t owner_name;
    uint32_t owner_slot;
    uint32_t key;
    argument_type type;
    uint64_t value; /* For text, its offset in the texts. */
    uint32_t text_size;
    uint32_t order;
} snapshot_argument;

typedef struct snapshot_ring {
    ring_cursor cursor;
    record_list events;   /* In the order of their ends. */
    uint64_t first_end;   /* Of the first record read, wanted or not. */
    size_t text_argument; /* The argument that awaits `text_missing` more bytes. */
    size_t text_missing;
} snapshot_ring;

typedef struct snapshot_fact {
    const char *key;
    char value[128];
} snapshot_fact;

typedef struct ring_snapshot {
    segment_view *view;
    uint64_t from_ticks; /* What ended before this is dropped. */
    int level;
    uint64_t dropped_before;
    ARRAY_OF(snapshot_ring) rings;
    record_list steps; /* Also among the events. */
    record_list counters;
    record_list markers;
    ARRAY_OF(uint64_t) threads; /* Labels with a thread's id and name. */
    ARRAY_OF(snapshot_argument) arguments;
    buffer texts;
    ARRAY_OF(snapshot_fact) facts;
    const char *added_names[SNAPSHOT_MAX_ADDED_NAMES];
    size_t record_count;
    bool is_full;
} ring_snapshot;

/* A view that is not open gives an empty one. */
void ring_snapshot_init(ring_snapshot *self, segment_view *view, uint64_t from_ticks, int level);
void ring_snapshot_release(ring_snapshot *self);

/* Passes over all that the rings hold now. */
void ring_snapshot_skip(ring_snapshot *self);

/* Takes what is new. Returns the most that any one ring had, as a share of its size. */
double ring_snapshot_drain(ring_snapshot *self);

/* Drains a last time, and adds the open scopes and the threads' names. */
void ring_snapshot_close(ring_snapshot *self);

/* Adds the steps that the rings no longer hold, with their split. Returns the time from which the
 * rings have everything. */
uint64_t ring_snapshot_add_history(ring_snapshot *self, const step_history *history);

/* `name` must outlive the snapshot, and is told from others by its address. */
void ring_snapshot_add_counter(ring_snapshot *self, const char *name, uint64_t ticks, double value);

/* A fact of the host. `key` must outlive the snapshot. */
void ring_snapshot_add_fact(ring_snapshot *self, const char *key, const char *format, ...)
    PRINTF_LIKE(3);

uint64_t ring_snapshot_lost(const ring_snapshot *self);

span ring_snapshot_name(const ring_snapshot *self, uint32_t name);
span ring_snapshot_thread_name(const ring_snapshot *self, uint32_t tid);
