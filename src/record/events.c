/* The calls that a training loop makes. The two clock reads are nearly all of a scope's cost. */
#include "base/array.h"
#include "record/lifecycle.h"
#include "record/names.h"
#include "record/python_channel.h"
#include "record/segment.h"

#include <string.h>

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define RARE __attribute__((noinline, cold)) static

/* A scope's `place` is the top half of its label, with its ring's index in place of the thread. */
enum { PLACE_RING_SHIFT = LABEL_TID_SHIFT - 32, PLACE_LABEL_MASK = (1 << PLACE_RING_SHIFT) - 1 };

/* A third of a second at 3 GHz, and 40 s on the slowest arm64 counters. */
#define AGENT_CHECK_TICKS (UINT64_C(1) << 30)

ALWAYS_INLINE uint64_t label_of_scope(const stepscope_scope *scope)
{
    return (uint64_t)(scope->place & PLACE_LABEL_MASK) << 32 | scope->name;
}

/* The calling thread's ring, or NULL when nothing of this level is recorded. */
ALWAYS_INLINE thread_ring *ring_for(int level)
{
    const int *recorded = __atomic_load_n(&stepscope_level_, __ATOMIC_ACQUIRE);
    if (UNLIKELY(level > __atomic_load_n(recorded, __ATOMIC_RELAXED))) {
        return NULL;
    }
    thread_ring *ring = segment_own_ring;
    return UNLIKELY(ring == NULL) ? segment_attach_thread() : ring;
}

/* Takes back the slots of scopes that other threads ended. */
RARE void reclaim_slots(thread_ring *ring)
{
    for (uint32_t slot = 0; slot < RING_OPEN_SLOTS; slot++) {
        if (SHARED_LOAD(ring->shared->open[slot].start) == 0) {
            ring->busy_slots &= ~(UINT64_C(1) << slot);
        }
    }
}

ALWAYS_INLINE void begin(stepscope_scope *scope, record_kind kind, stepscope_name name, int level,
                         int64_t number)
{
    thread_ring *ring = ring_for(level);
    if (UNLIKELY(ring == NULL)) {
        scope->start = 0;
        return;
    }
    if (UNLIKELY(ring->busy_slots == UINT64_MAX)) {
        reclaim_slots(ring);
    }
    uint64_t start = ticks_read(ring->tick_source);
    uint64_t busy = ring->busy_slots;
    uint32_t slot = UNLIKELY(busy == UINT64_MAX) ? RING_NO_SLOT : (uint32_t)__builtin_ctzll(~busy);
    uint64_t label = label_of(kind, slot, label_name(name) | (uint32_t)level << LABEL_LEVEL_SHIFT);
    *scope = (stepscope_scope){start, number, (uint32_t)label,
                               (uint32_t)(label >> 32) | ring->index << PLACE_RING_SHIFT};
    if (UNLIKELY(slot == RING_NO_SLOT)) {
        return;
    }
    ring->busy_slots = busy | (busy + 1);
    ring_record *open = &ring->shared->open[slot];
    SHARED_STORE(open->label, label | ring->tid_label);
    if (kind == RECORD_STEP) {
        SHARED_STORE(open->value, (uint64_t)number);
    }
    SHARED_STORE(open->start, start);
}

void stepscope_scope_begin(stepscope_scope *scope, stepscope_name name, int level)
{
    begin(scope, RECORD_SCOPE, name, MAX_OF(level, STEPSCOPE_LEVEL_CRITICAL), 0);
}

void stepscope_step_begin(stepscope_scope *scope, stepscope_name name, int64_t number)
{
    begin(scope, RECORD_STEP, name, STEPSCOPE_LEVEL_CRITICAL, number);
}

ALWAYS_INLINE void free_slot(thread_ring *ring, stepscope_scope *scope)
{
    uint32_t slot = label_slot(label_of_scope(scope));
    uint32_t owner = scope->place >> PLACE_RING_SHIFT;
    uint64_t start = scope->start;
    scope->start = 0;
    if (UNLIKELY(slot >= RING_NO_SLOT)) {
        return;
    }
    if (UNLIKELY(ring == NULL || ring->index != owner ||
                 SHARED_LOAD(ring->shared->open[slot].start) != start)) {
        segment_free_slot(owner, slot, start);
        return;
    }
    SHARED_STORE(ring->shared->open[slot].start, 0);
    ring->busy_slots &= ~(UINT64_C(1) << slot);
}

void stepscope_scope_cancel(stepscope_scope *scope)
{
    if (scope->start != 0) {
        free_slot(segment_own_ring, scope);
    }
}

void stepscope_scope_end(stepscope_scope *scope)
{
    thread_ring *ring = scope->start == 0 ? NULL : ring_for(STEPSCOPE_LEVEL_CRITICAL);
    if (UNLIKELY(ring == NULL)) {
        stepscope_scope_cancel(scope);
        return;
    }
    uint64_t end = ticks_read(ring->tick_source);
    uint64_t label = label_of_scope(scope);
    /* In this order, so that the agent finds the scope in one place or the other. */
    ring_append(ring, (ring_record){scope->start, end, (uint64_t)scope->number, label});
    free_slot(ring, scope);
    if (UNLIKELY(label_kind(label) == RECORD_STEP &&
                 end - ring->agent_checked_ticks > AGENT_CHECK_TICKS)) {
        ring->agent_checked_ticks = end;
        lifecycle_check_agent();
    }
}

static thread_ring *append_argument(const stepscope_scope *scope, stepscope_name key,
                                    argument_type type, uint64_t value)
{
    thread_ring *ring = scope->start == 0 ? NULL : ring_for(STEPSCOPE_LEVEL_CRITICAL);
    if (ring != NULL) {
        uint32_t slot = label_slot(label_of_scope(scope));
        ring_append(ring, (ring_record){scope->start, argument_owner(scope->name, type), value,
                                        label_of(RECORD_ARGUMENT, slot, label_name(key))});
    }
    return ring;
}

void stepscope_set_int(const stepscope_scope *scope, stepscope_name key, int64_t value)
{
    append_argument(scope, key, ARGUMENT_INT, (uint64_t)value);
}

void stepscope_set_double(const stepscope_scope *scope, stepscope_name key, double value)
{
    append_argument(scope, key, ARGUMENT_DOUBLE, record_bits(value));
}

void stepscope_set_text(const stepscope_scope *scope, stepscope_name key, const char *value)
{
    size_t size = scope->start == 0 || value == NULL ? 0 : strnlen(value, LAYOUT_MAX_TEXT_BYTES);
    thread_ring *ring = append_argument(scope, key, ARGUMENT_TEXT, size);
    for (size_t done = 0; ring != NULL && done < size; done += RECORD_TEXT_BYTES) {
        ring_record part = {.label = label_of(RECORD_TEXT, RING_NO_SLOT, 0)};
        memcpy(&part, value + done, MIN_OF(size - done, RECORD_TEXT_BYTES));
        ring_append(ring, part);
    }
}

static uint64_t point_label(record_kind kind, stepscope_name name)
{
    return label_of(kind, RING_NO_SLOT,
                    label_name(name) | (uint32_t)STEPSCOPE_LEVEL_CRITICAL << LABEL_LEVEL_SHIFT);
}

static void append_point(record_kind kind, stepscope_name name, uint64_t value)
{
    thread_ring *ring = ring_for(STEPSCOPE_LEVEL_CRITICAL);
    if (ring != NULL) {
        uint64_t now = ticks_read(ring->tick_source);
        ring_append(ring, (ring_record){now, now, value, point_label(kind, name)});
    }
}

void stepscope_instant(stepscope_name name)
{
    append_point(RECORD_INSTANT, name, 0);
}

void stepscope_counter(stepscope_name name, double value)
{
    append_point(RECORD_COUNTER, name, record_bits(value));
}

uint64_t stepscope_channel_ticks(void)
{
    thread_ring *ring = ring_for(STEPSCOPE_LEVEL_CRITICAL);
    return ring == NULL ? 0 : ticks_read(ring->tick_source);
}

void stepscope_channel_record_marker(int kind, uint64_t ticks, uint64_t delay_ns)
{
    thread_ring *ring = ring_for(STEPSCOPE_LEVEL_CRITICAL);
    if (ring != NULL && ticks != 0) {
        ring_append(ring,
                    (ring_record){ticks, (uint64_t)kind, delay_ns, point_label(RECORD_MARKER, 0)});
    }
}

static void append_memory(stepscope_name allocator, const void *address, uint64_t signed_bytes)
{
    int64_t total = names_add_allocated(allocator, (int64_t)signed_bytes);
    thread_ring *ring = ring_for(STEPSCOPE_LEVEL_CRITICAL);
    if (ring == NULL) {
        return;
    }
    stepscope_scope owner = {
        .start = ticks_read(ring->tick_source), .name = allocator, .place = RING_NO_SLOT};
    stepscope_set_int(&owner, STEPSCOPE_NAME("bytes_allocated"), total);
    ring_append(ring, (ring_record){owner.start, (uintptr_t)address, signed_bytes,
                                    point_label(RECORD_MEMORY, allocator)});
}

void stepscope_allocation(stepscope_name allocator, const void *address, size_t bytes)
{
    append_memory(allocator, address, bytes);
}

void stepscope_deallocation(stepscope_name allocator, const void *address, size_t bytes)
{
    append_memory(allocator, address, -(uint64_t)bytes);
}
