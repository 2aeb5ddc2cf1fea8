#include "agent/sources/kernels.h"

#include "agent/sources/gpu_samples.h"

#include <stdlib.h>

/* CUPTI delivers work only once it has run, and a buffer at a time. */
#define DELIVERY_TIMEOUT_NS (2 * NS_PER_SECOND)

#define NOTED_SHARE 0.9

enum { BATCH = 1024 };

/* Times are the monotonic clock's until it is closed. */
typedef struct kernel_window {
    device_work work;
    ring_cursor cursor;
    int64_t start_ns;
    ARRAY_OF(ring_record) covered;
    uint64_t lost_before; /* As the cursor had it at the last statement of coverage. */
    uint64_t whole_from_ns;
    uint64_t delivered_until_ns;
    int64_t stopping_since_ns;
    bool is_full;
} kernel_window;

static bool find_ring(segment_view *view, uint32_t *ring)
{
    *ring = atomic_load(&view->header->kernel_ring) - 1;
    return *ring < segment_view_count_rings(view);
}

static int64_t monotonic_ns_at(const window *capture, uint64_t ticks)
{
    return tick_clock_unix_ns(&capture->clock, ticks) - capture->clock.unix_minus_monotonic_ns;
}

static uint64_t ticks_at(const window *capture, uint64_t monotonic_ns)
{
    return window_ticks_at(
        capture, (int64_t)(monotonic_ns + (uint64_t)capture->clock.unix_minus_monotonic_ns));
}

static bool add_coverage(kernel_window *self, ring_record stated)
{
    /* Work that the ring has lost had ended when this was written. */
    if (self->cursor.lost != self->lost_before) {
        self->lost_before = self->cursor.lost;
        self->whole_from_ns = stated.value;
    }
    self->delivered_until_ns = stated.end;
    if (stated.start == 0) {
        return true;
    }
    stated.start = MAX_OF(stated.start, self->whole_from_ns);
    size_t count = self->covered.count;
    self->covered.count -= count > 0 && self->covered.items[count - 1].start == stated.start;
    return array_push(&self->covered, stated);
}

static void drain(window *capture, kernel_window *self)
{
    segment_view *view = &capture->trainer->view;
    uint32_t ring = 0;
    uint64_t head = find_ring(view, &ring) ? ring_head(view, ring) : 0;
    ring_record batch[BATCH];
    for (size_t count = head > 0; count > 0 && !self->is_full;) {
        count = ring_read(view, ring, &self->cursor, head, batch, BATCH);
        for (size_t i = 0; i < count && !self->is_full; i++) {
            record_kind kind = label_kind(batch[i].label);
            if (kind == RECORD_DEVICE_COVERAGE) {
                self->is_full = !add_coverage(self, batch[i]);
            } else if (kind == RECORD_DEVICE_WORK && (int64_t)batch[i].end >= self->start_ns) {
                self->is_full = self->work.records.count == SNAPSHOT_MAX_RECORDS ||
                                !array_push(&self->work.records, batch[i]);
            }
        }
    }
}

static void begin(window *capture, void *own, void *watching)
{
    (void)watching;
    kernel_window *self = own;
    self->start_ns = monotonic_ns_at(capture, capture->start_ticks);
    uint32_t ring = 0;
    if (!window_is_past(capture) && find_ring(&capture->trainer->view, &ring)) {
        self->cursor.next = ring_head(&capture->trainer->view, ring);
    }
}

static bool advance(window *capture, void *own)
{
    kernel_window *self = own;
    const trainer *watched = capture->trainer;
    if (capture->request->device_tracer_level == 0) {
        return true;
    }
    bool is_tracing = watched->state == TRAINER_RUNNING &&
                      atomic_load(&watched->view.header->is_tracing_kernels) != 0;
    drain(capture, self);
    if (capture->phase != WINDOW_STOPPING || !is_tracing || self->is_full) {
        return true;
    }
    int64_t now_ns = clock_monotonic_ns();
    self->stopping_since_ns = self->stopping_since_ns == 0 ? now_ns : self->stopping_since_ns;
    return (int64_t)self->delivered_until_ns >= monotonic_ns_at(capture, capture->end_ticks) ||
           now_ns - self->stopping_since_ns > DELIVERY_TIMEOUT_NS;
}

/* A hole in the kernels would look like an idle device, so only the longest whole stretch is kept.
 */
static uint32_t choose_stretch(const window *capture, kernel_window *self)
{
    device_work *work = &self->work;
    uint32_t note = 0;
    for (size_t i = 0; i < self->covered.count; i++) {
        const ring_record *one = &self->covered.items[i];
        uint64_t from = MAX_OF(ticks_at(capture, one->start), capture->start_ticks);
        uint64_t until = MIN_OF(ticks_at(capture, one->end), capture->end_ticks);
        if (until > from && until - from > work->until_ticks - work->from_ticks) {
            work->from_ticks = from;
            work->until_ticks = until;
            note = label_name(one->label);
        }
    }
    return note;
}

static void keep_stretch(const window *capture, device_work *work)
{
    size_t kept = 0;
    for (size_t i = 0; i < work->records.count; i++) {
        ring_record one = work->records.items[i];
        one.start = ticks_at(capture, one.start);
        one.end = ticks_at(capture, one.end);
        if (one.start < work->until_ticks && one.end > work->from_ticks && one.end >= one.start) {
            work->records.items[kept++] = one;
        }
    }
    work->records.count = kept;
}

static void close_window(window *capture, void *own, void *watching)
{
    (void)watching;
    kernel_window *self = own;
    gpu_reading cards[GPU_MAX_CARDS];
    for (size_t i = gpu_latest(capture->trainer, cards); i > 0; i--) {
        memcpy(self->work.models[cards[i - 1].number], cards[i - 1].name, GPU_NAME_CAPACITY);
    }
}

static void write_work(window *capture, void *own)
{
    kernel_window *self = own;
    device_work *work = &self->work;
    if (capture->has_framework_files || self->delivered_until_ns == 0) {
        return;
    }
    work->view = &capture->trainer->view;
    uint32_t note = choose_stretch(capture, self);
    keep_stretch(capture, work);
    double covered_ms =
        trainer_ms(capture->trainer, (double)(work->until_ticks - work->from_ticks));
    if (covered_ms < NOTED_SHARE * (double)capture->report.window_ms) {
        window_note(capture, "its GPU's kernels are there for %.1f s of %.1f s", covered_ms / 1000,
                    (double)capture->report.window_ms / 1000);
    }
    if (note != 0) {
        window_note(capture, "%.*s", SPAN_PRINT(segment_view_name(work->view, note)));
    }
    capture->xspace.device_work = work;
}

static void release(window *capture, void *own)
{
    (void)capture;
    kernel_window *self = own;
    free(self->work.records.items);
    free(self->covered.items);
}

const source KERNELS_SOURCE = {.needs_rings = true,
                               .window_bytes = sizeof(kernel_window),
                               .begin = begin,
                               .advance = advance,
                               .close = close_window,
                               .write = write_work,
                               .release = release};
