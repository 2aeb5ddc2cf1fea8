/* The memory that a trainer shares with its agent: a header, the names, and a ring per thread.
 *
 * One thread writes each ring and never waits, so it may overwrite what the agent has not read.
 * Every shared word is stored with release order and loaded with acquire order, which costs
 * nothing on x86-64. The trainer steers by private copies, so a faulty agent cannot harm it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Raise this for any change below, other than a new kind of record or a field in the padding. */
enum { LAYOUT_VERSION = 2 };

enum {
    LAYOUT_PAGE_BYTES = 1 << 16, /* The largest page size that arm64 uses. */
    LAYOUT_NAMES_BYTES = 1 << 23,
    LAYOUT_FIXED_BYTES = LAYOUT_PAGE_BYTES + LAYOUT_NAMES_BYTES,
    LAYOUT_MAX_RINGS = 1024,
    LAYOUT_MIN_RING_BYTES = LAYOUT_PAGE_BYTES,
    LAYOUT_MAX_RING_BYTES = 1 << 30,
    LAYOUT_MAX_TEXT_BYTES = 4096,
    RING_OPEN_SLOTS = 64,
    RING_NO_SLOT = RING_OPEN_SLOTS,
};

typedef enum leaving {
    LEAVING_NOT,
    LEAVING_ASKED,   /* The program called stepscope_shutdown(), and its end is not our business. */
    LEAVING_TO_EXIT, /* Its exit handlers have begun. */
    LEAVING_EXITED,  /* Plus its exit status, for kernels that tell only its parent. */
} leaving;

typedef struct segment_header {
    uint32_t version;
    uint32_t tick_source;
    uint32_t ring_bytes; /* A power of two. */
    int idle_level;
    _Atomic uint32_t ring_count;
    _Atomic uint32_t leaving;
    _Atomic uint64_t dropped;     /* Events of threads that got no ring. */
    _Atomic uint32_t kernel_ring; /* 1 + the index of the ring that has only a GPU's work, or 0. */
    _Atomic uint32_t is_tracing_kernels;
    _Alignas(64) int level; /* The agent raises it for a capture. */
    _Alignas(64) _Atomic uint64_t agent_beats;
} segment_header;

/* A name's id is its offset in the names, in units of NAME_ALIGNMENT. */
enum { NAME_ALIGNMENT = 8 };

typedef struct name_entry {
    _Atomic int64_t allocated_bytes; /* For an allocator's name; kept by the trainer alone. */
    uint32_t size;
    char text[];
} name_entry;

typedef enum record_kind {
    RECORD_SCOPE,    /* Written when it ends, so children precede their parent. */
    RECORD_STEP,     /* value: the number. */
    RECORD_INSTANT,  /* end: the same as start. */
    RECORD_COUNTER,  /* value: a double's bits. */
    RECORD_MEMORY,   /* end: the address; value: the bytes, negative when freed. */
    RECORD_ARGUMENT, /* start and slot: its owner's; end: argument_owner(); name: the key. */
    RECORD_TEXT,     /* 24 more bytes of the argument before it. */
    RECORD_THREAD,   /* Names a thread that has ended. */
    RECORD_MARKER,   /* Put into a device's queue. end: a marker_kind; value: ns until reached. */
    RECORD_KIND_COUNT,

    /* Those of the kernel ring, whose times are the monotonic clock's nanoseconds. */
    RECORD_DEVICE_WORK = 32, /* slot: the device; value: device_work_value(). */
    /* The records before it have all the work that began from its start until its end, unless the
     * start is 0. value: when it was written; name: a note for the user, or 0. */
    RECORD_DEVICE_COVERAGE,
} record_kind;

typedef enum marker_kind {
    MARKER_STEP_END,
    MARKER_INPUT_BEGIN,
    MARKER_INPUT_END,
    /* No markers themselves: the steps between these two have some. */
    MARKERS_BEGIN,
    MARKERS_END,
} marker_kind;

typedef enum argument_type { ARGUMENT_INT, ARGUMENT_DOUBLE, ARGUMENT_TEXT } argument_type;

typedef struct ring_record {
    uint64_t start;
    uint64_t end;
    uint64_t value;
    uint64_t label;
} ring_record;

enum { RECORD_TEXT_BYTES = 24 };

/* A label is, from the top: thread id (22 bits), spare (3), slot (7), kind (6), level (2) and
 * name (24). Readers pass over the kinds that they do not know. */
enum { LABEL_LEVEL_SHIFT = 24, LABEL_KIND_SHIFT = 26, LABEL_SLOT_SHIFT = 32, LABEL_TID_SHIFT = 42 };

static inline uint64_t label_of(record_kind kind, uint32_t slot, uint32_t name)
{
    return (uint64_t)kind << LABEL_KIND_SHIFT | (uint64_t)slot << LABEL_SLOT_SHIFT | name;
}

static inline uint32_t label_name(uint64_t label)
{
    return label & ((1U << LABEL_LEVEL_SHIFT) - 1);
}

static inline int label_level(uint64_t label)
{
    return (int)(label >> LABEL_LEVEL_SHIFT & 3);
}

static inline uint32_t label_slot(uint64_t label)
{
    return label >> LABEL_SLOT_SHIFT & 127;
}

static inline record_kind label_kind(uint64_t label)
{
    return (record_kind)(label >> LABEL_KIND_SHIFT & 63);
}

static inline uint32_t label_tid(uint64_t label)
{
    return (uint32_t)(label >> LABEL_TID_SHIFT);
}

/* Never before the start, whatever the record says. */
static inline uint64_t record_end(const ring_record *record)
{
    bool has_length = label_kind(record->label) <= RECORD_STEP && record->end > record->start;
    return has_length ? record->end : record->start;
}

static inline uint64_t record_ticks(const ring_record *record)
{
    return record_end(record) - record->start;
}

/* How long the device took to reach a marker. At most a day, whatever the record says. */
static inline uint64_t marker_ticks(const ring_record *marker, double ns_per_tick)
{
    const uint64_t day_ns = UINT64_C(86400000000000);
    return (uint64_t)((double)(marker->value < day_ns ? marker->value : day_ns) / ns_per_tick);
}

enum { DEVICE_WORK_STREAM_SHIFT = 40 };
#define DEVICE_WORK_MAX_BYTES ((UINT64_C(1) << DEVICE_WORK_STREAM_SHIFT) - 1)

static inline uint64_t device_work_value(uint32_t stream, uint64_t bytes)
{
    return (uint64_t)stream << DEVICE_WORK_STREAM_SHIFT | (bytes & DEVICE_WORK_MAX_BYTES);
}

static inline uint64_t device_work_label(uint32_t device, uint32_t name)
{
    return label_of(RECORD_DEVICE_WORK, device & 127, name);
}

static inline uint64_t record_bits(double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double record_double(uint64_t bits)
{
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t argument_owner(uint32_t owner_name, argument_type type)
{
    return (uint64_t)type << 32 | label_name(owner_name);
}

typedef struct ring_header {
    _Atomic uint64_t head;  /* Records ever written. */
    _Atomic uint64_t owner; /* A label with the present thread's id and name. */
    /* Scopes that have begun and not ended; `start` is 0 in a free slot. One that finds no slot
     * is still recorded when it ends. */
    _Alignas(64) ring_record open[RING_OPEN_SLOTS];
} ring_header;

/* A ring is a page for its header, and then its records. */
static inline uint64_t layout_ring_span(uint32_t ring_bytes)
{
    return (uint64_t)LAYOUT_PAGE_BYTES + ring_bytes;
}

static inline uint64_t layout_ring_offset(uint32_t ring_bytes, uint32_t index)
{
    return LAYOUT_FIXED_BYTES + layout_ring_span(ring_bytes) * index;
}

static inline ring_record *ring_records(const ring_header *ring)
{
    return (ring_record *)((char *)ring + LAYOUT_PAGE_BYTES);
}

#define SHARED_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define SHARED_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
