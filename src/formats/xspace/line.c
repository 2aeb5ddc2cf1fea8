#include "formats/xspace/line.h"

#include "formats/known_names.h"
#include "formats/reader.h"
#include "formats/xspace/args.h"
#include "formats/xspace_schema.h"

enum { MAX_SMALL_ID = 1 << 16, BYTES_BETWEEN_RESTS = 4 << 20, FIRST_CAPACITY = 1024 };

bool id_table_put(id_table *table, uint64_t id, uint32_t value)
{
    /* A few large ids must not cost a large array. */
    if (id >= MAX_SMALL_ID || (id >= table->small.count && id > 1024 + 4 * table->large.count)) {
        return id_map_put(&table->large, id, value);
    }
    while (table->small.count <= id) {
        if (!column_push(&table->small, id_map_get(&table->large, table->small.count))) {
            return false;
        }
    }
    table->small.items[id] = value;
    return id_map_put(&table->large, id, value);
}

void id_table_release(id_table *table)
{
    column_release(&table->small);
    id_map_release(&table->large);
}

typedef struct raw_event {
    uint64_t metadata_id;
    int64_t offset_ps;
    int64_t duration_ps;
    uint64_t correlation;
    event_marks marks;
    bool has_stats;
} raw_event;

typedef struct line_reader {
    const host_trace *trace;
    const xspace_plane *plane;
    xspace_line *line;
    track *out;
    const uint8_t *first_byte;
    int64_t base_ps;
    event_marks fixed_marks[MEANS_CORRELATION];
} line_reader;

static void note_valued_stat(const line_reader *reader, span stat, arg_meaning meaning,
                             raw_event *event)
{
    arg value = {0};
    const process *plane = &reader->trace->processes.items[reader->plane->process];
    if (xspace_decode_stat(reader->trace, plane, stat, &value)) {
        event->marks = marks_with(event->marks, known_names_marks(meaning, value.text));
        event->correlation =
            meaning == MEANS_CORRELATION ? (uint64_t)value.integer : event->correlation;
    }
}

static inline void note_stat(const line_reader *reader, span stat, raw_event *event)
{
    event->has_stats = true;
    uint32_t meaning = id_table_get(&reader->plane->meanings, xspace_stat_id(stat));
    if (meaning < MEANS_CORRELATION) {
        event->marks |= reader->fixed_marks[meaning];
    } else if (meaning != NO_INDEX) {
        note_valued_stat(reader, stat, meaning, event);
    }
}

#define KEY(number, type) ((number) << 3 | (type))

/* Reads the field if it is next. `at` may be NULL, and may end up NULL or past `end`. */
static inline const uint8_t *read_if_next(const uint8_t *at, const uint8_t *end, uint32_t number,
                                          uint64_t *out)
{
    if (at == NULL || at >= end || *at != KEY(number, PROTO_VARINT)) {
        return at;
    }
    if (at[1] < 0x80) {
        *out = at[1];
        return at + 2;
    }
    return proto_read_long_varint(at + 1, end, out);
}

/* Every protobuf library writes fields in order of number, so they are tried in that order, with no
 * loop or switch. Leaves `in` at the first that is anything else, for decode_event(). Eight bytes
 * must be readable past the event. */
static inline void decode_in_order(const line_reader *reader, proto_reader *in, raw_event *event)
{
    uint64_t numbers[3] = {0};
    const uint8_t *end = in->end;
    const uint8_t *at = read_if_next(in->at, end, XEVENT_METADATA_ID, &numbers[0]);
    at = read_if_next(at, end, XEVENT_OFFSET_PS, &numbers[1]);
    at = read_if_next(at, end, XEVENT_DURATION_PS, &numbers[2]);
    if (at == NULL || at > end) {
        return;
    }
    *event = (raw_event){numbers[0], (int64_t)numbers[1], (int64_t)numbers[2]};
    while (at < end && *at == KEY(XEVENT_STATS, PROTO_BYTES)) {
        size_t size = at[1];
        if (size >= 0x80 || size + 2 > (size_t)(end - at)) {
            break;
        }
        note_stat(reader, (span){(const char *)at + 2, size}, event);
        at += size + 2;
    }
    in->at = at;
}

/* proto_next(), which is quicker for what a line nearly always has next: a short event. */
static inline bool next_of_line(proto_reader *in, proto_field *field)
{
    const uint8_t *at = in->at;
    if (in->end - at >= 0x82 && *at == KEY(XLINE_EVENTS, PROTO_BYTES)) {
        size_t size = at[1];
        if (size < 0x80) {
            *field = (proto_field){XLINE_EVENTS, PROTO_BYTES, size, {(const char *)at + 2, size}};
            in->at = at + 2 + size;
            return true;
        }
    }
    return proto_next(in, field);
}

/* False if the event is damaged. */
static inline bool decode_event(const line_reader *reader, proto_reader *in, raw_event *event)
{
    for (proto_field field; proto_next(in, &field);) {
        switch (field.number) {
        case XEVENT_METADATA_ID:
            event->metadata_id = field.value;
            break;
        case XEVENT_OFFSET_PS:
            event->offset_ps = (int64_t)field.value;
            break;
        case XEVENT_DURATION_PS:
            event->duration_ps = (int64_t)field.value;
            break;
        case XEVENT_STATS:
            note_stat(reader, field.bytes, event);
            break;
        default:
            break;
        }
    }
    return in->fault == PROTO_SOUND;
}

/* The events so far tell how many the rest of the line holds, which saves a pass to count them. */
static bool make_room(const line_reader *reader, const uint8_t *at)
{
    size_t count = reader->out->count;
    size_t left = (size_t)(reader->line->in.end - at);
    if (count < FIRST_CAPACITY) {
        return track_reserve(reader->out, MIN_OF(count + left / 2 + 1, FIRST_CAPACITY));
    }
    double expected = (double)count * (double)left / (double)(at - reader->first_byte);
    size_t more = count == FIRST_CAPACITY ? MIN_OF((size_t)expected + 16, 64 * count)
                                          : (size_t)(expected * 1.1) + count / 4;
    return track_reserve(reader->out, count + more);
}

static inline bool add_event(const line_reader *reader, const raw_event *event, const uint8_t *at)
{
    xspace_line *line = reader->line;
    int64_t start_ps = 0;
    if (__builtin_add_overflow(reader->base_ps, event->offset_ps, &start_ps) ||
        !times_are_usable(start_ps, event->duration_ps)) {
        line->set_aside_count++;
        return true;
    }
    uint32_t kind = id_table_get(&reader->plane->kinds, event->metadata_id);
    uint64_t args = event->has_stats ? (uint64_t)(at - line->in.origin) : 0;
    return (reader->out->count < reader->out->capacity || make_room(reader, at)) &&
           (kind != NO_INDEX || column_push(&line->unknown_ids, event->metadata_id)) &&
           ((event->marks & MARK_LAUNCH) == 0 ||
            column_push(&line->launches, (launch_point){event->correlation, start_ps, args,
                                                        line->track, reader->out->count})) &&
           track_push(reader->out, start_ps, event->duration_ps, kind, args, event->marks);
}

static int64_t base_of(int64_t timestamp_ns, xspace_clock clock)
{
    __int128 base_ns = timestamp_ns;
    base_ns -= timestamp_is_time_of_day(timestamp_ns) ? clock.origin_unix_ns : 0;
    __int128 base_ps = base_ns * PS_PER_NS + clock.shift_ps;
    return (int64_t)MAX_OF(MIN_OF(base_ps, INT64_MAX), INT64_MIN);
}

static void rest(const host_builder *builder, const uint8_t *from, const uint8_t *to)
{
    if (to - from > BYTES_BETWEEN_RESTS / 16) {
        source_rest(builder_source(builder), (span){(const char *)from, (size_t)(to - from)});
    }
    load_progress_add(builder->progress, (uint64_t)(to - from));
}

/* Returns the line's timestamp, which a writer is free to put after the events. */
static int64_t read_fields(const line_reader *reader, const host_builder *builder)
{
    xspace_line *line = reader->line;
    proto_reader in = line->in;
    int64_t timestamp_ns = line->timestamp_ns;
    const uint8_t *rested = in.at;
    const uint8_t *at = in.at;
    for (proto_field field; next_of_line(&in, &field); at = in.at) {
        if (field.number == XLINE_EVENTS && field.type == PROTO_BYTES) {
            raw_event event = {0};
            proto_reader inner = proto_enter(&in, &field);
            if (in.end - in.at >= 8) {
                decode_in_order(reader, &inner, &event);
            }
            if (!decode_event(reader, &inner, &event)) {
                in = inner;
                in.fault = PROTO_MALFORMED;
                break;
            }
            if (!add_event(reader, &event, at)) {
                line->failed = true;
                break;
            }
        } else if (field.number == XLINE_ID) {
            reader->out->id = (int64_t)field.value;
        } else if (field.number == XLINE_NAME) {
            line->name = field.bytes;
        } else if (field.number == XLINE_DISPLAY_NAME) {
            line->display_name = field.bytes;
        } else if (field.number == XLINE_TIMESTAMP_NS) {
            timestamp_ns = (int64_t)field.value;
        }
        if (at - rested >= BYTES_BETWEEN_RESTS) {
            rest(builder, rested, at);
            rested = at;
        }
    }
    rest(builder, rested, at);
    line->in = in;
    return timestamp_ns;
}

void xspace_line_read(xspace_line *line, const xspace_plane *plane, xspace_clock clock,
                      const host_builder *builder)
{
    /* A copy, because neighbouring tracks share a cache line and other threads fill them. */
    track out = builder->trace->tracks.items[line->track];
    proto_reader start = line->in;
    line_reader reader = {builder->trace, plane,    line,
                          &out,           start.at, base_of(line->timestamp_ns, clock)};
    for (arg_meaning meaning = 0; meaning < MEANS_CORRELATION; meaning++) {
        reader.fixed_marks[meaning] = known_names_marks(meaning, SPAN(""));
    }
    int64_t timestamp_ns = read_fields(&reader, builder);
    if (timestamp_ns != line->timestamp_ns && !line->failed) {
        line->in = start;
        line->launches.count = line->unknown_ids.count = line->set_aside_count = out.count = 0;
        reader.base_ps = base_of(timestamp_ns, clock);
        (void)read_fields(&reader, builder);
    }
    builder->trace->tracks.items[line->track] = out;
}
