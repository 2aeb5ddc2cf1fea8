/* Gathers what one trainer's rings hold for a capture. Times stay in the trainer's ticks. */
#pragma once

#include "agent/host_samples.h"
#include "agent/step_history.h"
#include "base/buffer.h"

/* Half a gibibyte of records. A recording that reaches it ends early. */
enum { COLLECTOR_MAX_RECORDS = 1 << 24 };

/* Names of the agent's own, numbered after the trainer's. */
enum {
    NAME_HOST_COUNTERS = SEGMENT_NAME_IDS,
    NAME_PARTS = NAME_HOST_COUNTERS + HOST_COUNTER_COUNT,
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
    NAME_COUNT,
};

/* The end of a scope that was still open. */
#define END_UNKNOWN UINT64_MAX

typedef ARRAY_OF(ring_record) record_list;

typedef struct collected_argument {
    uint64_t owner_start;
    uint32_t owner_name;
    uint32_t owner_slot;
    uint32_t key;
    argument_type type;
    uint64_t value; /* For text, its offset in the texts. */
    uint32_t text_size;
    uint32_t order;
} collected_argument;

typedef struct collected_ring {
    ring_cursor cursor;
    record_list events;   /* In the order of their ends. */
    uint64_t first_end;   /* Of the first record read, wanted or not. */
    size_t text_argument; /* The argument that awaits `text_missing` more bytes. */
    size_t text_missing;
} collected_ring;

typedef struct collector {
    segment_view *view;
    uint64_t from_ticks; /* What ended before this is dropped. */
    int level;
    uint64_t dropped_before;
    ARRAY_OF(collected_ring) rings;
    record_list steps; /* Also among the events. */
    record_list counters;
    ARRAY_OF(uint64_t) threads; /* Labels with a thread's id and name. */
    ARRAY_OF(collected_argument) arguments;
    buffer texts;
    size_t record_count;
    bool is_full;
} collector;

void collector_init(collector *self, segment_view *view, uint64_t from_ticks, int level);
void collector_release(collector *self);

/* Passes over all that the rings hold now. */
void collector_skip(collector *self);

/* Takes what is new. Returns the most that any one ring had, as a share of its size. */
double collector_drain(collector *self);

/* Drains a last time, and adds the open scopes and the threads' names. */
void collector_close(collector *self);

/* Adds the steps that the rings no longer hold, with their split. Returns the time from which the
 * rings have everything. */
uint64_t collector_add_history(collector *self, const step_history *history);

void collector_add_samples(collector *self, const host_samples *samples);
uint64_t collector_lost(const collector *self);

span collector_name(const collector *self, uint32_t name);
span collector_thread_name(const collector *self, uint32_t tid);
