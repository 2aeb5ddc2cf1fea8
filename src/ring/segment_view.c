#include "ring/segment_view.h"

#include "base/array.h"

#include <fcntl.h>
#include <stepscope.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static stepscope_status read_header(segment_view *view, uint64_t size, stepscope_error *error)
{
    uint32_t ring_bytes = SHARED_LOAD(view->header->ring_bytes);
    if (view->header->version != LAYOUT_VERSION || ring_bytes < LAYOUT_MIN_RING_BYTES ||
        ring_bytes > LAYOUT_MAX_RING_BYTES || (ring_bytes & (ring_bytes - 1)) != 0) {
        return error_set(error, STEPSCOPE_BAD_DATA, "the shared memory has an unknown layout");
    }
    view->ring_bytes = ring_bytes;
    view->max_rings = (uint32_t)MIN_OF((size - LAYOUT_FIXED_BYTES) / layout_ring_span(ring_bytes),
                                       LAYOUT_MAX_RINGS);
    view->tick_source =
        view->header->tick_source == TICKS_COUNTER ? TICKS_COUNTER : TICKS_MONOTONIC;
    view->idle_level = view->header->idle_level;
    return STEPSCOPE_OK;
}

stepscope_status segment_view_open(segment_view *view, int descriptor, stepscope_error *error)
{
    *view = (segment_view){.descriptor = descriptor};
    /* Unsealed, it could shrink under us, and reading would then raise SIGBUS. */
    int seals = fcntl(descriptor, F_GET_SEALS);
    struct stat facts;
    void *start = MAP_FAILED;
    if (seals >= 0 && seals & F_SEAL_SHRINK && fstat(descriptor, &facts) == 0 &&
        facts.st_size >= LAYOUT_FIXED_BYTES) {
        start = mmap(NULL, LAYOUT_FIXED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    }
    if (start == MAP_FAILED) {
        close(descriptor);
        return error_set(error, STEPSCOPE_BAD_DATA, "the agent cannot map the shared memory");
    }
    view->header = start;
    stepscope_status status = read_header(view, (uint64_t)facts.st_size, error);
    if (status != STEPSCOPE_OK) {
        segment_view_release(view);
    }
    return status;
}

void segment_view_release(segment_view *view)
{
    if (view->header == NULL) {
        return;
    }
    for (uint32_t i = 0; i < view->ring_count; i++) {
        munmap((void *)view->rings[i], layout_ring_span(view->ring_bytes));
    }
    munmap(view->header, LAYOUT_FIXED_BYTES);
    close(view->descriptor);
    *view = (segment_view){0};
}

uint32_t segment_view_count_rings(segment_view *view)
{
    uint32_t claimed = atomic_load(&view->header->ring_count);
    while (view->ring_count < MIN_OF(claimed, view->max_rings)) {
        void *ring =
            mmap(NULL, layout_ring_span(view->ring_bytes), PROT_READ, MAP_SHARED, view->descriptor,
                 (off_t)layout_ring_offset(view->ring_bytes, view->ring_count));
        if (ring == MAP_FAILED) {
            break;
        }
        view->rings[view->ring_count++] = ring;
    }
    return view->ring_count;
}

span segment_view_name(const segment_view *view, uint32_t name)
{
    size_t offset = (size_t)name * NAME_ALIGNMENT;
    if (name != 0 && offset <= LAYOUT_NAMES_BYTES - sizeof(name_entry)) {
        const name_entry *entry =
            (const name_entry *)((const char *)view->header + LAYOUT_PAGE_BYTES + offset);
        size_t size = SHARED_LOAD(entry->size);
        if (size <= LAYOUT_MAX_TEXT_BYTES &&
            offset + offsetof(name_entry, text) + size <= LAYOUT_NAMES_BYTES) {
            return (span){entry->text, size};
        }
    }
    return SPAN("(unknown name)");
}

uint64_t ring_head(const segment_view *view, uint32_t ring)
{
    return atomic_load_explicit(&view->rings[ring]->head, memory_order_acquire);
}

static ring_record load_record(const ring_record *shared)
{
    ring_record record;
    record.start = SHARED_LOAD(shared->start);
    record.end = SHARED_LOAD(shared->end);
    record.value = SHARED_LOAD(shared->value);
    record.label = SHARED_LOAD(shared->label);
    return record;
}

/* Moves past what the writer may have reached, including the slot that it may be writing now. */
static uint64_t skip_overwritten(ring_cursor *cursor, uint64_t head, uint64_t slots)
{
    uint64_t first_intact = head < slots ? 0 : head - slots + 1;
    uint64_t skipped = cursor->next < first_intact ? first_intact - cursor->next : 0;
    cursor->next += skipped;
    cursor->lost += skipped;
    return skipped;
}

size_t ring_read(const segment_view *view, uint32_t ring, ring_cursor *cursor, uint64_t until,
                 ring_record *out, size_t capacity)
{
    const ring_record *records = ring_records(view->rings[ring]);
    uint64_t slots = view->ring_bytes / sizeof(ring_record);
    skip_overwritten(cursor, until, slots);
    while (cursor->next < until) {
        size_t count = MIN_OF(until - cursor->next, capacity);
        for (size_t i = 0; i < count; i++) {
            out[i] = load_record(&records[(cursor->next + i) & (slots - 1)]);
        }
        /* The writer may have lapped us during the copy: a shorter history beats a wrong one. */
        uint64_t spoilt = skip_overwritten(cursor, ring_head(view, ring), slots);
        if (spoilt < count) {
            count -= spoilt;
            memmove(out, out + spoilt, count * sizeof *out);
            cursor->next += count;
            return count;
        }
    }
    return 0;
}

size_t ring_read_open(const segment_view *view, uint32_t ring, ring_record out[RING_OPEN_SLOTS])
{
    size_t count = 0;
    for (size_t slot = 0; slot < RING_OPEN_SLOTS; slot++) {
        const ring_record *shared = &view->rings[ring]->open[slot];
        out[count] = load_record(shared);
        /* Another start means that the slot changed hands while it was read. */
        count += out[count].start != 0 && out[count].start == SHARED_LOAD(shared->start);
    }
    return count;
}
