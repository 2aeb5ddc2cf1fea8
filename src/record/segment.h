/* The trainer's side of the shared memory. It is never unmapped, except in a forked child, since
 * any thread may be writing. A ring passes to another thread when its own ends. */
#pragma once

#include "base/error.h"
#include "record/descriptor.h"
#include "ring/layout.h"
#include "ring/ticks.h"

typedef struct thread_ring {
    _Alignas(64) ring_header *shared;
    uint64_t head;
    uint64_t mask;
    uint64_t busy_slots;
    uint64_t tid_label;
    uint64_t agent_checked_ticks;
    uint32_t index;
    tick_source tick_source;
    struct thread_ring *next_free;
} thread_ring;

/* Initial-exec makes this one load, where a library's default is a call. */
extern _Thread_local thread_ring *segment_own_ring __attribute__((tls_model("initial-exec")));

/* Does nothing when the segment exists. */
stepscope_status segment_create(size_t ring_bytes, int level, stepscope_error *error);
segment_header *segment_get_header(void);
int segment_get_descriptor(void);

/* Gives the calling thread a ring; or counts one dropped event and returns NULL. */
thread_ring *segment_attach_thread(void);

/* A ring that no thread has had, or ever will. NULL if there is none. */
thread_ring *segment_take_kernel_ring(void);

/* Frees an open slot of another thread's ring, if it still holds the scope begun at `start`. */
void segment_free_slot(uint32_t ring, uint32_t slot, uint64_t start);

void segment_lock(void);
void segment_unlock(void);
void segment_forget_after_fork(void);

static inline void ring_append(thread_ring *ring, ring_record record)
{
    ring_header *shared = ring->shared;
    uint64_t head = ring->head;
    ring_record *slot = &ring_records(shared)[head & ring->mask];
    record.label |= ring->tid_label;
    ring->head = head + 1;
    SHARED_STORE(slot->start, record.start);
    SHARED_STORE(slot->end, record.end);
    SHARED_STORE(slot->value, record.value);
    SHARED_STORE(slot->label, record.label);
    atomic_store_explicit(&shared->head, head + 1, memory_order_release);
}
