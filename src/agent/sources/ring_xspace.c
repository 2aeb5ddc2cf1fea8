#include "agent/sources/ring_xspace.h"

#include "formats/xspace_writer.h"
#include "model/pace.h"

#include <stdlib.h>
#include <unistd.h>

enum { COUNTERS_LINE_ID = SCOPES_LINE_ID_BASE, ANY_THREAD = SCOPES_LINE_ID_BASE };

/* Above those of the threads. */
enum { MARKERS_LINE_ID = 2 * SCOPES_LINE_ID_BASE };

enum {
    BATCH = 512,
    USUAL_EVENT_BYTES = 20,
    MAX_FIXED_BYTES = 2 + 3 * (1 + PROTO_MAX_VARINT_BYTES),
    MAX_INT_STAT_BYTES = 2 + 2 * (1 + PROTO_MAX_VARINT_BYTES),
};

typedef struct metadata_table {
    uint32_t *ids; /* By name; 0 until it is used. */
    ARRAY_OF(uint32_t) names;
} metadata_table;

typedef struct writer {
    ring_snapshot *source;
    spool *spool;
    buffer *out; /* The spool's tail. */
    const snapshot_argument *argument;
    const snapshot_argument *arguments_end;
    bool is_merged;
    uint64_t id_base;
    metadata_table events;
    metadata_table stats;
    timescale scale;
    uint64_t marked_from, marked_until;
    xspace_totals totals;
} writer;

static inline uint64_t id_of(writer *self, metadata_table *table, uint32_t name)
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

static bool starts_rise(const record_list *list)
{
    for (size_t i = 1; i < list->count; i++) {
        if (list->items[i].start <= list->items[i - 1].start) {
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
    if (starts_rise(list)) {
        return;
    }
    ring_record ancestors[MAX_DEPTH];
    ring_record *items = list->items;
    size_t depth = 0;
    size_t placed = list->count;
    uint64_t later_start = UINT64_MAX;
    bool is_ordered = true;
    for (size_t unread = list->count; placed > 0;) {
        if (depth == 0 || (unread > 0 && depth < MAX_DEPTH &&
                           ancestors[depth - 1].start <= items[unread - 1].start)) {
            ancestors[depth++] = items[--unread];
        } else {
            is_ordered &= ancestors[--depth].start <= later_start;
            later_start = ancestors[depth].start;
            items[--placed] = ancestors[depth];
        }
    }
    if (!is_ordered) {
        qsort(items, list->count, sizeof *items, compare_by_start);
    }
}

static int compare_arguments(const void *left, const void *right)
{
    const snapshot_argument *first = left;
    const snapshot_argument *second = right;
    if (first->owner_start != second->owner_start) {
        return first->owner_start < second->owner_start ? -1 : 1;
    }
    return (first->order > second->order) - (first->order < second->order);
}

static void write_int(writer *self, uint32_t key, uint64_t value)
{
    uint64_t id = id_of(self, &self->stats, key);
    char *first = buffer_room(self->out, MAX_INT_STAT_BYTES);
    if (first == NULL) {
        return;
    }
    char *at = first;
    *at++ = XEVENT_STATS << 3 | PROTO_BYTES;
    at++;
    *at++ = XSTAT_METADATA_ID << 3;
    at = proto_put_varint(at, id);
    *at++ = XSTAT_INT64 << 3;
    at = proto_put_varint(at, value);
    first[1] = (char)(at - first - 2);
    self->out->size += (size_t)(at - first);
}

/* Records and arguments are both in the order of their starts, so one pass pairs them. Returns the
 * start of the next argument's owner. */
static uint64_t skip_arguments_before(writer *self, uint64_t start)
{
    while (self->argument < self->arguments_end && self->argument->owner_start < start) {
        self->argument++;
    }
    return self->argument < self->arguments_end ? self->argument->owner_start : UINT64_MAX;
}

static void write_arguments(writer *self, const ring_record *owner)
{
    for (const snapshot_argument *argument = self->argument;
         argument < self->arguments_end && argument->owner_start == owner->start; argument++) {
        if (argument->owner_name != label_name(owner->label) ||
            argument->owner_slot != label_slot(owner->label)) {
            continue;
        }
        uint64_t id = id_of(self, &self->stats, argument->key);
        if (argument->type == ARGUMENT_INT) {
            write_int(self, argument->key, argument->value);
        } else if (argument->type == ARGUMENT_DOUBLE) {
            double us_per_unit = argument->key >= NAME_PARTS ? self->scale.ps_per_tick / 1e6 : 1;
            xspace_write_double_stat(self->out, XEVENT_STATS, id,
                                     record_double(argument->value) * us_per_unit);
        } else {
            span text = {self->source->texts.data + argument->value, argument->text_size};
            xspace_write_text_stat(self->out, XEVENT_STATS, id, text);
        }
    }
}

static void write_memory_stats(writer *self, const ring_record *record)
{
    uint64_t bytes = (int64_t)record->value < 0 ? -record->value : record->value;
    xspace_write_text_stat(self->out, XEVENT_STATS, id_of(self, &self->stats, NAME_ALLOCATOR),
                           ring_snapshot_name(self->source, label_name(record->label)));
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

static inline bool is_in_window(const timescale *scale, const ring_record *record)
{
    return record->start < scale->end &&
           (record->start >= scale->start || record_end(record) > scale->start);
}

/* Counts a step, and returns the event's name; NAME_COUNT for one that is left out. */
static uint32_t name_event(writer *self, const ring_record *record)
{
    record_kind kind = label_kind(record->label);
    uint32_t name = label_name(record->label);
    uint64_t end = record_end(record);
    if (kind == RECORD_STEP) {
        self->totals.steps += record->start >= self->scale.start && end <= self->scale.end;
        return record->start >= self->marked_from && end <= self->marked_until ? NAME_COUNT : name;
    }
    self->totals.events -= kind == RECORD_COUNTER && name >= NAME_ADDED;
    if (kind == RECORD_MEMORY) {
        return (int64_t)record->value < 0 ? NAME_DEALLOCATION : NAME_ALLOCATION;
    }
    return name;
}

/* Writes the records up to another thread's, and returns how many. Most of a large capture's time
 * goes here, so what it reads is in locals, which the compiler knows that no store changes. */
static size_t write_events(writer *self, const ring_record *records, size_t count, uint32_t tid)
{
    buffer *out = self->out;
    const timescale scale = self->scale;
    const uint32_t *ids = self->events.ids;
    const uint64_t id_base = self->id_base;
    uint64_t next_argument = 0;
    char *at = buffer_room(out, count * MAX_FIXED_BYTES);
    const ring_record *record = records;
    for (; record < records + count && at != NULL; record++) {
        uint64_t label = record->label;
        uint64_t start = record->start;
        uint64_t end = record_end(record);
        uint32_t name = label_name(label);
        if (label_tid(label) != tid && tid != ANY_THREAD) {
            break;
        }
        bool has_stats = label_kind(label) != RECORD_SCOPE || start < scale.start ||
                         end >= scale.end || start >= next_argument;
        if (has_stats) {
            if (!is_in_window(&scale, record) || (name = name_event(self, record)) == NAME_COUNT) {
                self->totals.events--;
                continue;
            }
            next_argument = skip_arguments_before(self, start);
            start = MAX_OF(start, scale.start);
            end = MIN_OF(end, scale.end);
        }
        uint64_t id = ids[name] != 0 ? id_base + ids[name] : id_of(self, &self->events, name);
        char *first = at;
        at = put_event(first, id, offset_ps(&scale, start), offset_ps(&scale, end));
        if (has_stats) {
            size_t mark = (size_t)(first + 2 - out->data);
            out->size = (size_t)(at - out->data);
            write_stats(self, record, record->start<start, record_end(record)> end);
            proto_end(out, mark);
            at = buffer_room(out, count * MAX_FIXED_BYTES);
        }
    }
    out->size = at == NULL ? out->size : (size_t)(at - out->data);
    self->totals.events += record - records;
    return at == NULL ? count : (size_t)(record - records);
}

/* Writes one line, from the records up to another thread's, and returns how many that was. */
static size_t write_line(writer *self, const ring_record *records, size_t count, bool is_counters)
{
    uint32_t tid = label_tid(records[0].label);
    uint64_t line = spool_begin(self->spool, XPLANE_LINES);
    proto_write_varint(self->out, XLINE_ID,
                       is_counters ? COUNTERS_LINE_ID : SCOPES_LINE_ID_BASE + tid);
    buffer name = {0};
    span thread = is_counters ? SPAN(XLINE_COUNTERS) : ring_snapshot_thread_name(self->source, tid);
    buffer_printf(&name, "%.*s%s", SPAN_PRINT(thread),
                  self->is_merged && !is_counters ? OUR_TRACK : "");
    proto_write_string(self->out, XLINE_NAME, buffer_span(&name));
    buffer_release(&name);
    size_t done = 0;
    for (size_t size = BATCH; size == BATCH; done += size) {
        size = write_events(self, records + done, MIN_OF(count - done, BATCH),
                            is_counters ? ANY_THREAD : tid);
        spool_flush(self->spool);
    }
    spool_end(self->spool, line);
    return done;
}

/* A ring holds one thread's events after another's. The counters of all threads make one line. */
static void write_records(writer *self, record_list *records, bool is_counters)
{
    order_by_start(records);
    self->argument = self->source->arguments.items;
    for (size_t done = 0; done < records->count;) {
        done += is_in_window(&self->scale, &records->items[done])
                    ? write_line(self, records->items + done, records->count - done, is_counters)
                    : 1;
    }
}

static void write_markers(writer *self, record_list *markers)
{
    size_t count = 0;
    for (size_t i = 0; i < markers->count; i++) {
        const ring_record *marker = &markers->items[i];
        ring_record scope = {
            .start = marker->start,
            .end = marker->start + marker_ticks(marker, self->scale.ps_per_tick / 1000),
            .label = label_of(RECORD_SCOPE, RING_NO_SLOT, NAME_MARKERS + (uint32_t)marker->end)};
        if (is_in_window(&self->scale, &scope)) {
            markers->items[count++] = scope;
        }
    }
    markers->count = count;
    if (count == 0) {
        return;
    }
    order_by_start(markers);
    xspace_totals totals = self->totals;
    self->argument = self->arguments_end;
    uint64_t line = spool_begin(self->spool, XPLANE_LINES);
    proto_write_varint(self->out, XLINE_ID, MARKERS_LINE_ID);
    proto_write_string(self->out, XLINE_NAME, SPAN(DEVICE_QUEUE_TRACK));
    for (size_t done = 0; done < count; done += BATCH) {
        write_events(self, markers->items + done, MIN_OF(count - done, BATCH), ANY_THREAD);
        spool_flush(self->spool);
    }
    spool_end(self->spool, line);
    self->totals = totals;
}

static void write_table(writer *self, uint32_t field, metadata_table *table)
{
    for (size_t i = 0; i < table->names.count; i++) {
        xspace_write_metadata(self->out, field, self->id_base + i + 1,
                              ring_snapshot_name(self->source, table->names.items[i]));
    }
}

static void order_arguments(ring_snapshot *source)
{
    snapshot_argument *arguments = source->arguments.items;
    for (size_t i = 1; i < source->arguments.count; i++) {
        if (arguments[i].owner_start < arguments[i - 1].owner_start) {
            qsort(arguments, source->arguments.count, sizeof *arguments, compare_arguments);
            return;
        }
    }
}

static void write_host_plane(writer *self, span framework_plane, const window_stacks *stacks)
{
    ring_snapshot *source = self->source;
    order_arguments(source);
    size_t argument_count = source->arguments.count;
    self->arguments_end = argument_count == 0 ? NULL : source->arguments.items + argument_count;
    uint64_t plane = spool_begin(self->spool, XSPACE_PLANES);
    spool_append(self->spool, framework_plane);
    if (framework_plane.size == 0) {
        proto_write_string(self->out, XPLANE_NAME, SPAN(XPLANE_HOST));
    }
    for (size_t ring = 0; ring < source->rings.count; ring++) {
        write_records(self, &source->rings.items[ring].events, false);
    }
    write_records(self, &source->counters, true);
    write_markers(self, &source->markers);
    write_table(self, XPLANE_EVENT_METADATA, &self->events);
    write_table(self, XPLANE_STAT_METADATA, &self->stats);
    uint64_t last_id = self->id_base + MAX_OF(self->events.names.count, self->stats.names.count);
    for (size_t i = 0; i < source->facts.count; i++) {
        const snapshot_fact *added = &source->facts.items[i];
        xspace_write_metadata(self->out, XPLANE_STAT_METADATA, ++last_id, span_of(added->key));
        xspace_write_text_stat(self->out, XPLANE_STATS, last_id, span_of(added->value));
    }
    if (stacks != NULL) {
        stack_xspace_write(stacks, &self->scale, last_id, self->spool);
    }
    spool_end(self->spool, plane);
}

xspace_totals ring_xspace_write(ring_snapshot *source, const xspace_plan *plan, spool *reply)
{
    buffer *out = &reply->tail;
    framework_xspace framework = plan->framework == NULL ? (framework_xspace){0} : *plan->framework;
    int64_t start_ns = tick_clock_unix_ns(plan->clock, plan->start_ticks);
    int64_t origin_ns = plan->framework == NULL        ? start_ns
                        : framework.start_unix_ns != 0 ? framework.start_unix_ns
                                                       : plan->framework_start_unix_ns;
    /* The file's times cannot be negative, nor so large that picoseconds overflow. */
    int64_t lead_ns = MIN_OF(MAX_OF(start_ns - origin_ns, 0), 3600 * NS_PER_SECOND);
    writer self = {.source = source,
                   .spool = reply,
                   .out = out,
                   .is_merged = plan->framework != NULL,
                   .id_base = framework.last_metadata_id,
                   .events.ids = calloc(NAME_COUNT, sizeof(uint32_t)),
                   .stats.ids = calloc(NAME_COUNT, sizeof(uint32_t)),
                   .scale.start = origin_ns > start_ns ? tick_clock_ticks(plan->clock, origin_ns)
                                                       : plan->start_ticks,
                   .scale.end = plan->end_ticks,
                   .marked_from = plan->marked_from_ticks,
                   .marked_until = plan->marked_until_ticks,
                   .scale.start_ps = lead_ns * 1000,
                   .scale.ps_per_tick = plan->clock->ns_per_tick * 1000};
    out->failed |= self.events.ids == NULL || self.stats.ids == NULL;
    size_t framework_size =
        framework.before.size + framework.host_plane.size + framework.after.size;
    size_t expected = framework_size + source->record_count * USUAL_EVENT_BYTES;
    buffer_expect(out, MIN_OF(expected, SPOOL_TAIL_BYTES));
    spool_append(reply, framework.before);
    if (!out->failed) {
        write_host_plane(&self, framework.host_plane, plan->stacks);
    }
    spool_append(reply, framework.after);
    if (plan->device_work != NULL) {
        device_xspace_write(plan->device_work, &self.scale, reply);
        self.totals.events += (int64_t)plan->device_work->records.count;
    }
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
