#include "agent/ring_xspace.h"

#include "formats/xspace_writer.h"

#include <stdlib.h>
#include <unistd.h>

/* Above every thread id, which is what JAX numbers its own lines by. */
enum { LINE_ID_BASE = 1 << 23, COUNTERS_LINE_ID = LINE_ID_BASE };

enum { USUAL_EVENT_BYTES = 20, MAX_FIXED_BYTES = 2 + 3 * (1 + PROTO_MAX_VARINT_BYTES) };

typedef struct metadata_table {
    uint32_t *ids; /* By name; 0 until it is used. */
    ARRAY_OF(uint32_t) names;
} metadata_table;

typedef struct writer {
    collector *source;
    buffer *out;
    bool is_merged;
    uint64_t id_base;
    metadata_table events;
    metadata_table stats;
    uint64_t start, end, marked_from, marked_until;
    int64_t start_ps;
    double ps_per_tick;
    xspace_totals totals;
} writer;

static uint64_t id_of(writer *self, metadata_table *table, uint32_t name)
{
    if (table->ids[name] == 0) {
        self->out->failed |= !array_push(&table->names, name);
        table->ids[name] = (uint32_t)table->names.count;
    }
    return self->id_base + table->ids[name];
}

static int compare_by_start(const void *left, const void *right)
{
    const ring_record *first = left;
    const ring_record *second = right;
    if (first->start != second->start) {
        return first->start < second->start ? -1 : 1;
    }
    return (first->end < second->end) - (first->end > second->end);
}

static bool starts_rise(const record_list *list, uint64_t least_gap)
{
    for (size_t i = 1; i < list->count; i++) {
        if (list->items[i].start < list->items[i - 1].start + least_gap) {
            return false;
        }
    }
    return true;
}

/* Scopes that nest go from the order of their ends to that of their starts in one pass from the
 * back, with the unplaced ancestors on a stack. Anything else is left to a sort. */
static void order_by_start(record_list *list)
{
    enum { MAX_DEPTH = 256 };
    if (starts_rise(list, 1)) {
        return;
    }
    ring_record ancestors[MAX_DEPTH];
    size_t depth = 0;
    size_t placed = list->count;
    for (size_t i = list->count; i > 0; i--) {
        ring_record record = list->items[i - 1];
        while (depth > 0 && (ancestors[depth - 1].start > record.start || depth == MAX_DEPTH)) {
            list->items[--placed] = ancestors[--depth];
        }
        ancestors[depth++] = record;
    }
    while (depth > 0) {
        list->items[--placed] = ancestors[--depth];
    }
    if (!starts_rise(list, 0)) {
        qsort(list->items, list->count, sizeof *list->items, compare_by_start);
    }
}

static int compare_arguments(const void *left, const void *right)
{
    const collected_argument *first = left;
    const collected_argument *second = right;
    if (first->owner_start != second->owner_start) {
        return first->owner_start < second->owner_start ? -1 : 1;
    }
    return (first->order > second->order) - (first->order < second->order);
}

static size_t first_argument_from(const collector *source, uint64_t start)
{
    size_t low = 0;
    for (size_t high = source->arguments.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (source->arguments.items[middle].owner_start < start) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void write_int(writer *self, uint32_t key, uint64_t value)
{
    xspace_write_integer_stat(self->out, XEVENT_STATS, id_of(self, &self->stats, key), XSTAT_INT64,
                              value);
}

static void write_arguments(writer *self, const ring_record *owner)
{
    const collector *source = self->source;
    for (size_t i = first_argument_from(source, owner->start);
         i < source->arguments.count && source->arguments.items[i].owner_start == owner->start;
         i++) {
        const collected_argument *argument = &source->arguments.items[i];
        if (argument->owner_name != label_name(owner->label) ||
            argument->owner_slot != label_slot(owner->label)) {
            continue;
        }
        uint64_t id = id_of(self, &self->stats, argument->key);
        if (argument->type == ARGUMENT_INT) {
            write_int(self, argument->key, argument->value);
        } else if (argument->type == ARGUMENT_DOUBLE) {
            double us_per_unit = argument->key >= NAME_PARTS ? self->ps_per_tick / 1e6 : 1;
            xspace_write_double_stat(self->out, XEVENT_STATS, id,
                                     record_double(argument->value) * us_per_unit);
        } else {
            span text = {source->texts.data + argument->value, argument->text_size};
            xspace_write_text_stat(self->out, XEVENT_STATS, id, text);
        }
    }
}

static void write_memory_stats(writer *self, const ring_record *record)
{
    uint64_t bytes = (int64_t)record->value < 0 ? -record->value : record->value;
    xspace_write_text_stat(self->out, XEVENT_STATS, id_of(self, &self->stats, NAME_ALLOCATOR),
                           collector_name(self->source, label_name(record->label)));
    write_int(self, NAME_REQUESTED_BYTES, bytes);
    write_int(self, NAME_ALLOCATION_BYTES, bytes);
    write_int(self, NAME_ADDRESS, record->end);
}

static void write_stats(writer *self, const ring_record *record, bool began_earlier,
                        bool is_unfinished)
{
    record_kind kind = label_kind(record->label);
    if (kind == RECORD_STEP && (began_earlier || is_unfinished)) {
        write_int(self, NAME_PARTIAL_STEP, record->value);
    } else if (kind == RECORD_STEP) {
        write_int(self, NAME_STEP_NUM, record->value);
        write_int(self, NAME_ROOT, 1);
    } else if (kind == RECORD_COUNTER) {
        xspace_write_double_stat(self->out, XEVENT_STATS, id_of(self, &self->stats, NAME_VALUE),
                                 record_double(record->value));
    } else if (kind == RECORD_MEMORY) {
        write_memory_stats(self, record);
    }
    if (began_earlier) {
        write_int(self, NAME_BEGAN_EARLIER, 1);
    }
    if (is_unfinished) {
        write_int(self, NAME_UNFINISHED, 1);
    }
    write_arguments(self, record);
}

static uint64_t offset_ps(const writer *self, uint64_t ticks)
{
    return (uint64_t)(self->start_ps +
                      (int64_t)((double)(int64_t)(ticks - self->start) * self->ps_per_tick));
}

/* An event without stats. Needs MAX_FIXED_BYTES. */
static inline char *put_event(char *first, uint64_t id, uint64_t start_ps, uint64_t end_ps)
{
    char *at = first;
    *at++ = XLINE_EVENTS << 3 | PROTO_BYTES;
    at++;
    *at++ = XEVENT_METADATA_ID << 3;
    at = proto_put_varint(at, id);
    *at++ = XEVENT_OFFSET_PS << 3;
    at = proto_put_varint(at, start_ps);
    *at++ = XEVENT_DURATION_PS << 3;
    at = proto_put_varint(at, end_ps - start_ps);
    first[1] = (char)(at - first - 2);
    return at;
}

/* Writes an event's fixed fields, and returns its mark for proto_end(). */
static size_t begin_event(writer *self, uint32_t name, uint64_t start, uint64_t end)
{
    uint64_t id = id_of(self, &self->events, name);
    char *first = buffer_room(self->out, MAX_FIXED_BYTES);
    if (first == NULL) {
        return self->out->size;
    }
    self->out->size +=
        (size_t)(put_event(first, id, offset_ps(self, start), offset_ps(self, end)) - first);
    return (size_t)(first + 2 - self->out->data);
}

/* Writes the records up to the first that is more than a whole scope of that thread with a known
 * name, and returns how many. Most of a large capture's time goes here. */
static size_t write_plain_scopes(writer *self, const ring_record *records, size_t count,
                                 uint32_t tid)
{
    enum { MOST_AT_ONCE = 1024 };
    count = self->source->arguments.count > 0 ? 0 : MIN_OF(count, MOST_AT_ONCE);
    char *first = count == 0 ? NULL : buffer_room(self->out, count * MAX_FIXED_BYTES);
    if (first == NULL) {
        return 0;
    }
    /* A copy, which the compiler knows that no store changes. */
    const writer fixed = *self;
    char *at = first;
    size_t done = 0;
    for (; done < count; done++) {
        ring_record record = records[done];
        if (label_kind(record.label) != RECORD_SCOPE || label_tid(record.label) != tid ||
            record.start < fixed.start || record.start >= fixed.end ||
            record_end(&record) > fixed.end || fixed.events.ids[label_name(record.label)] == 0) {
            break;
        }
        at = put_event(at, fixed.id_base + fixed.events.ids[label_name(record.label)],
                       offset_ps(&fixed, record.start), offset_ps(&fixed, record_end(&record)));
    }
    self->out->size += (size_t)(at - first);
    self->totals.events += done;
    return done;
}

static bool is_in_window(const writer *self, const ring_record *record)
{
    return record->start < self->end &&
           (record->start >= self->start || record_end(record) > self->start);
}

static void write_event(writer *self, const ring_record *record)
{
    record_kind kind = label_kind(record->label);
    uint64_t end = record_end(record);
    bool began_earlier = record->start < self->start;
    bool is_unfinished = end > self->end;
    uint32_t name = label_name(record->label);
    if (kind == RECORD_MEMORY) {
        name = (int64_t)record->value < 0 ? NAME_DEALLOCATION : NAME_ALLOCATION;
    }
    self->totals.steps += kind == RECORD_STEP && !began_earlier && !is_unfinished;
    if (kind == RECORD_STEP && record->start >= self->marked_from && end <= self->marked_until) {
        return;
    }
    if (kind != RECORD_COUNTER || name < NAME_HOST_COUNTERS) {
        self->totals.events++;
    }
    size_t mark =
        begin_event(self, name, MAX_OF(record->start, self->start), MIN_OF(end, self->end));
    if (kind != RECORD_SCOPE || began_earlier || is_unfinished ||
        self->source->arguments.count > 0) {
        write_stats(self, record, began_earlier, is_unfinished);
        proto_end(self->out, mark);
    }
}

static size_t begin_line(writer *self, uint64_t id, span name)
{
    size_t mark = proto_begin_large(self->out, XPLANE_LINES);
    proto_write_varint(self->out, XLINE_ID, id);
    proto_write_string(self->out, XLINE_NAME, name);
    return mark;
}

/* A ring holds one thread's events after another's. */
static void write_ring(writer *self, record_list *events)
{
    order_by_start(events);
    size_t line = 0;
    uint32_t tid = 0;
    for (size_t i = 0; i < events->count; i++) {
        const ring_record *record = &events->items[i];
        if (!is_in_window(self, record)) {
            continue;
        }
        if (line != 0 && label_tid(record->label) != tid) {
            proto_end_large(self->out, line);
            line = 0;
        }
        if (line == 0) {
            tid = label_tid(record->label);
            buffer name = {0};
            span thread = collector_thread_name(self->source, tid);
            buffer_printf(&name, "%.*s%s", SPAN_PRINT(thread), self->is_merged ? OUR_TRACK : "");
            line = begin_line(self, LINE_ID_BASE + tid, buffer_span(&name));
            buffer_release(&name);
        }
        write_event(self, record);
        i += write_plain_scopes(self, record + 1, events->count - i - 1, tid);
    }
    if (line != 0) {
        proto_end_large(self->out, line);
    }
}

static void write_counters(writer *self, record_list *counters)
{
    if (counters->count == 0) {
        return;
    }
    order_by_start(counters);
    size_t line = begin_line(self, COUNTERS_LINE_ID, SPAN(XLINE_COUNTERS));
    for (size_t i = 0; i < counters->count; i++) {
        if (is_in_window(self, &counters->items[i])) {
            write_event(self, &counters->items[i]);
        }
    }
    proto_end_large(self->out, line);
}

static void write_table(writer *self, uint32_t field, metadata_table *table)
{
    for (size_t i = 0; i < table->names.count; i++) {
        xspace_write_metadata(self->out, field, self->id_base + i + 1,
                              collector_name(self->source, table->names.items[i]));
    }
}

static void write_host_plane(writer *self, span framework_plane)
{
    collector *source = self->source;
    if (source->arguments.count > 0) {
        qsort(source->arguments.items, source->arguments.count, sizeof(collected_argument),
              compare_arguments);
    }
    size_t plane = proto_begin_large(self->out, XSPACE_PLANES);
    buffer_append(self->out, framework_plane.data, framework_plane.size);
    if (framework_plane.size == 0) {
        proto_write_string(self->out, XPLANE_NAME, SPAN(XPLANE_HOST));
    }
    for (size_t ring = 0; ring < source->rings.count; ring++) {
        write_ring(self, &source->rings.items[ring].events);
    }
    write_counters(self, &source->counters);
    write_table(self, XPLANE_EVENT_METADATA, &self->events);
    write_table(self, XPLANE_STAT_METADATA, &self->stats);
    proto_end_large(self->out, plane);
}

xspace_totals ring_xspace_write(collector *source, const xspace_plan *plan, buffer *out)
{
    framework_xspace framework = plan->framework == NULL ? (framework_xspace){0} : *plan->framework;
    int64_t start_ns = tick_clock_unix_ns(plan->clock, plan->start_ticks);
    int64_t origin_ns = plan->framework == NULL        ? start_ns
                        : framework.start_unix_ns != 0 ? framework.start_unix_ns
                                                       : plan->framework_start_unix_ns;
    /* The file's times cannot be negative, nor so large that picoseconds overflow. */
    int64_t lead_ns = MIN_OF(MAX_OF(start_ns - origin_ns, 0), 3600 * NS_PER_SECOND);
    writer self = {.source = source,
                   .out = out,
                   .is_merged = plan->framework != NULL,
                   .id_base = framework.last_metadata_id,
                   .events.ids = calloc(NAME_COUNT, sizeof(uint32_t)),
                   .stats.ids = calloc(NAME_COUNT, sizeof(uint32_t)),
                   .start = origin_ns > start_ns ? tick_clock_ticks(plan->clock, origin_ns)
                                                 : plan->start_ticks,
                   .end = plan->end_ticks,
                   .marked_from = plan->marked_from_ticks,
                   .marked_until = plan->marked_until_ticks,
                   .start_ps = lead_ns * 1000,
                   .ps_per_tick = plan->clock->ns_per_tick * 1000};
    out->failed |= self.events.ids == NULL || self.stats.ids == NULL;
    size_t framework_size =
        framework.before.size + framework.host_plane.size + framework.after.size;
    buffer_expect(out, framework_size + source->record_count * USUAL_EVENT_BYTES);
    buffer_append(out, framework.before.data, framework.before.size);
    if (!out->failed) {
        write_host_plane(&self, framework.host_plane);
    }
    buffer_append(out, framework.after.data, framework.after.size);
    if (framework.start_unix_ns == 0) {
        xspace_write_environment(out, origin_ns, tick_clock_unix_ns(plan->clock, plan->end_ticks));
    }
    char host[256] = "";
    if (plan->framework == NULL && gethostname(host, sizeof host - 1) == 0) {
        proto_write_string(out, XSPACE_HOSTNAMES, span_of(host));
    }
    free(self.events.ids);
    free(self.events.names.items);
    free(self.stats.ids);
    free(self.stats.names.items);
    return self.totals;
}
