#include "agent/sources/ring_snapshot.h"

#include "formats/xspace_schema.h"
#include "model/pace.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 1024 };

static uint64_t dropped_in(const segment_view *view)
{
    return view->header == NULL ? 0 : atomic_load(&view->header->dropped);
}

void ring_snapshot_init(ring_snapshot *self, segment_view *view, uint64_t from_ticks, int level)
{
    *self = (ring_snapshot){
        .view = view, .from_ticks = from_ticks, .level = level, .dropped_before = dropped_in(view)};
}

void ring_snapshot_release(ring_snapshot *self)
{
    for (size_t i = 0; i < self->rings.count; i++) {
        free(self->rings.items[i].events.items);
    }
    free(self->rings.items);
    free(self->steps.items);
    free(self->counters.items);
    free(self->markers.items);
    free(self->threads.items);
    free(self->arguments.items);
    free(self->facts.items);
    buffer_release(&self->texts);
    *self = (ring_snapshot){0};
}

static void follow_new_rings(ring_snapshot *self)
{
    uint32_t count = self->view->header == NULL ? 0 : segment_view_count_rings(self->view);
    while (self->rings.count < count && !self->is_full) {
        self->is_full = !array_push(&self->rings, (snapshot_ring){0});
    }
}

void ring_snapshot_skip(ring_snapshot *self)
{
    follow_new_rings(self);
    for (uint32_t ring = 0; ring < self->rings.count; ring++) {
        self->rings.items[ring].cursor.next = ring_head(self->view, ring);
    }
}

/* A name out of range must not pass for one of the agent's. */
static ring_record with_safe_name(ring_record record)
{
    if (label_name(record.label) >= SEGMENT_NAME_IDS) {
        record.label ^= label_name(record.label);
    }
    return record;
}

static bool add_argument(ring_snapshot *self, snapshot_ring *ring, const ring_record *record)
{
    snapshot_argument argument = {.owner_start = record->start,
                                  .owner_name = (uint32_t)record->end,
                                  .owner_slot = label_slot(record->label),
                                  .key = label_name(record->label),
                                  .type = MIN_OF(record->end >> 32, ARGUMENT_TEXT),
                                  .value = record->value,
                                  .order = (uint32_t)self->arguments.count};
    ring->text_missing = 0;
    if (argument.type == ARGUMENT_TEXT) {
        /* Room is set aside now, because the rest of the text may come in a later drain. */
        size_t size = MIN_OF(record->value, LAYOUT_MAX_TEXT_BYTES);
        if (buffer_room(&self->texts, size) == NULL) {
            return false;
        }
        argument.value = self->texts.size;
        self->texts.size += size;
        self->record_count += size / sizeof *record;
        ring->text_argument = self->arguments.count;
        ring->text_missing = size;
    }
    if (!array_push(&self->arguments, argument)) {
        ring->text_missing = 0;
        return false;
    }
    return true;
}

static void add_text(ring_snapshot *self, snapshot_ring *ring, const ring_record *record)
{
    size_t size = MIN_OF(ring->text_missing, RECORD_TEXT_BYTES);
    if (size > 0) {
        snapshot_argument *argument = &self->arguments.items[ring->text_argument];
        memcpy(self->texts.data + argument->value + argument->text_size, record, size);
        argument->text_size += (uint32_t)size;
        ring->text_missing -= size;
    }
}

static bool add_record(ring_snapshot *self, snapshot_ring *ring, ring_record record)
{
    record_kind kind = label_kind(record.label);
    if (kind == RECORD_TEXT) {
        add_text(self, ring, &record);
        return true;
    }
    record = with_safe_name(record);
    if (kind == RECORD_ARGUMENT) {
        self->record_count++;
        return add_argument(self, ring, &record);
    }
    if (kind == RECORD_MARKER) {
        /* It is written late, and may reach into the window from before it. */
        self->record_count++;
        return record.end >= MARKERS_BEGIN || self->level == 0 ||
               array_push(&self->markers, record);
    }
    ring->first_end = ring->first_end == 0 ? record_end(&record) : ring->first_end;
    if (record_end(&record) < self->from_ticks || label_level(record.label) > self->level ||
        kind >= RECORD_KIND_COUNT) {
        return true;
    }
    self->record_count++;
    if (kind == RECORD_THREAD) {
        return array_push(&self->threads, record.label);
    }
    if (kind == RECORD_COUNTER) {
        return array_push(&self->counters, record);
    }
    return array_push(&ring->events, record) &&
           (kind != RECORD_STEP || array_push(&self->steps, record));
}

static uint64_t drain_ring(ring_snapshot *self, uint32_t index)
{
    if (index + 1 == atomic_load(&self->view->header->kernel_ring)) {
        return 0; /* It has a source of its own. */
    }
    snapshot_ring *ring = &self->rings.items[index];
    uint64_t head = ring_head(self->view, index);
    uint64_t waiting = head > ring->cursor.next ? head - ring->cursor.next : 0;
    ring_record batch[BATCH];
    while (!self->is_full) {
        uint64_t lost_before = ring->cursor.lost;
        size_t count = ring_read(self->view, index, &ring->cursor, head, batch, BATCH);
        if (ring->cursor.lost != lost_before) {
            ring->text_missing = 0;
        }
        if (count == 0) {
            break;
        }
        for (size_t i = 0; i < count; i++) {
            self->is_full |= !add_record(self, ring, batch[i]);
        }
        self->is_full |= self->record_count >= SNAPSHOT_MAX_RECORDS;
    }
    return waiting;
}

double ring_snapshot_drain(ring_snapshot *self)
{
    follow_new_rings(self);
    uint64_t most = 0;
    for (uint32_t ring = 0; ring < self->rings.count; ring++) {
        uint64_t waiting = drain_ring(self, ring);
        most = MAX_OF(most, waiting);
    }
    return most == 0 ? 0 : (double)most * sizeof(ring_record) / self->view->ring_bytes;
}

static bool has_ended(const record_list *events, const ring_record *open)
{
    /* It ended after it began, and the list is in the order of ends. */
    for (size_t i = events->count; i > 0 && record_end(&events->items[i - 1]) >= open->start; i--) {
        if (events->items[i - 1].start == open->start &&
            events->items[i - 1].label == open->label) {
            return true;
        }
    }
    return false;
}

static int compare_latest_first(const void *left, const void *right)
{
    uint64_t first = ((const ring_record *)left)->start;
    uint64_t second = ((const ring_record *)right)->start;
    return (first < second) - (first > second);
}

static int compare_threads(const void *left, const void *right)
{
    return (int)label_tid(*(const uint64_t *)left) - (int)label_tid(*(const uint64_t *)right);
}

static void close_ring(ring_snapshot *self, uint32_t index)
{
    /* Read before the drain, so that a scope which ends meanwhile is in both, never in neither. */
    ring_record open[RING_OPEN_SLOTS];
    size_t count = ring_read_open(self->view, index, open);
    uint64_t owner = atomic_load(&self->view->rings[index]->owner);
    drain_ring(self, index);
    qsort(open, count, sizeof *open, compare_latest_first);
    record_list *events = &self->rings.items[index].events;
    for (size_t i = 0; i < count; i++) {
        ring_record scope = with_safe_name(open[i]);
        scope.end = END_UNKNOWN;
        if (label_kind(scope.label) <= RECORD_STEP && label_level(scope.label) <= self->level &&
            !has_ended(events, &scope)) {
            self->is_full |= !array_push(events, scope);
        }
    }
    self->is_full |=
        !array_push(&self->threads, with_safe_name((ring_record){.label = owner}).label);
}

void ring_snapshot_close(ring_snapshot *self)
{
    follow_new_rings(self);
    for (uint32_t ring = 0; ring < self->rings.count; ring++) {
        close_ring(self, ring);
    }
    if (self->threads.count > 0) {
        qsort(self->threads.items, self->threads.count, sizeof(uint64_t), compare_threads);
    }
}

static bool add_split(ring_snapshot *self, const history_step *step)
{
    bool has_room = true;
    for (uint32_t part = 0; part < HISTORY_PARTS; part++) {
        snapshot_argument argument = {.owner_start = step->record.start,
                                      .owner_name = label_name(step->record.label),
                                      .owner_slot = label_slot(step->record.label),
                                      .key = NAME_PARTS + part,
                                      .type = ARGUMENT_DOUBLE,
                                      .value = record_bits(step->part_ticks[part]),
                                      .order = (uint32_t)self->arguments.count};
        has_room &= array_push(&self->arguments, argument);
    }
    return has_room;
}

uint64_t ring_snapshot_add_history(ring_snapshot *self, const step_history *history)
{
    uint64_t detailed_from = self->from_ticks;
    for (size_t i = 0; i < self->rings.count; i++) {
        const snapshot_ring *ring = &self->rings.items[i];
        detailed_from = MAX_OF(detailed_from, ring->cursor.lost > 0 ? ring->first_end : 0);
    }
    for (uint64_t i = step_history_first(history); i < history->count && self->level > 0; i++) {
        const history_step *step = step_history_at(history, i);
        snapshot_ring *ring =
            step->ring < self->rings.count ? &self->rings.items[step->ring] : NULL;
        if (ring == NULL || ring->cursor.lost == 0 || step->record.start >= ring->first_end ||
            step->record.end < self->from_ticks) {
            continue;
        }
        self->is_full |= !add_split(self, step);
        if (step->record.end < ring->first_end) {
            self->is_full |= !array_push(&ring->events, with_safe_name(step->record));
        }
    }
    return detailed_from;
}

void ring_snapshot_add_counter(ring_snapshot *self, const char *name, uint64_t ticks, double value)
{
    uint32_t index = 0;
    while (index < SNAPSHOT_MAX_ADDED_NAMES && self->added_names[index] != NULL &&
           self->added_names[index] != name) {
        index++;
    }
    if (index < SNAPSHOT_MAX_ADDED_NAMES && ticks >= self->from_ticks && !isnan(value)) {
        self->added_names[index] = name;
        ring_record record = {ticks, ticks, record_bits(value),
                              label_of(RECORD_COUNTER, RING_NO_SLOT, NAME_ADDED + index)};
        self->is_full |= !array_push(&self->counters, record);
    }
}

void ring_snapshot_add_fact(ring_snapshot *self, const char *key, const char *format, ...)
{
    snapshot_fact added = {.key = key};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(added.value, sizeof added.value, format, arguments);
    va_end(arguments);
    self->is_full |= !array_push(&self->facts, added);
}

uint64_t ring_snapshot_lost(const ring_snapshot *self)
{
    uint64_t lost = dropped_in(self->view) - self->dropped_before;
    for (size_t i = 0; i < self->rings.count; i++) {
        lost += self->rings.items[i].cursor.lost;
    }
    return lost;
}

span ring_snapshot_name(const ring_snapshot *self, uint32_t name)
{
    static const char *const OWN_NAMES[NAME_COUNT - NAME_PARTS] = {"input_us",
                                                                   "compute_us",
                                                                   "communication_us",
                                                                   "compile_us",
                                                                   "checkpoint_us",
                                                                   "step_num",
                                                                   "_r",
                                                                   XSTAT_PARTIAL_STEP,
                                                                   XSTAT_UNFINISHED,
                                                                   XSTAT_BEGAN_EARLIER,
                                                                   XSTAT_COUNTER_VALUE,
                                                                   "MemoryAllocation",
                                                                   "MemoryDeallocation",
                                                                   "allocator_name",
                                                                   "requested_bytes",
                                                                   "allocation_bytes",
                                                                   "addr",
                                                                   QUEUED_STEP_END,
                                                                   QUEUED_INPUT_BEGIN,
                                                                   QUEUED_INPUT_END};
    if (name < NAME_ADDED) {
        return segment_view_name(self->view, name);
    }
    return span_of(name < NAME_PARTS ? self->added_names[name - NAME_ADDED]
                                     : OWN_NAMES[name - NAME_PARTS]);
}

span ring_snapshot_thread_name(const ring_snapshot *self, uint32_t tid)
{
    uint64_t wanted = (uint64_t)tid << LABEL_TID_SHIFT;
    const uint64_t *found = self->threads.count == 0
                                ? NULL
                                : bsearch(&wanted, self->threads.items, self->threads.count,
                                          sizeof wanted, compare_threads);
    return found == NULL ? SPAN("thread") : ring_snapshot_name(self, label_name(*found));
}
