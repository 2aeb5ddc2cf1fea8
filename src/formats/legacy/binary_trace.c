#include "formats/legacy/binary_trace.h"

#include "formats/hlo/reader.h"
#include "formats/known_names.h"
#include "formats/xspace_schema.h"
#include "wire/proto_fields.h"

#include <inttypes.h>

enum { TRACE_DEVICES = 1, TRACE_EVENTS = 4 };
enum { DEVICE_NAME = 1, DEVICE_RESOURCES = 3, RESOURCE_NAME = 1 };
enum { EVENT_DEVICE = 1, EVENT_RESOURCE = 2, EVENT_NAME = 3 };
enum { EVENT_TIMESTAMP_PS = 9, EVENT_DURATION_PS = 10, EVENT_ARGS = 11 };

typedef struct trace_reader {
    host_builder *builder;
    id_map processes;
    id_map tracks;
    id_map kinds; /* By name. */
    uint64_t event_count;
    uint64_t set_aside_count;
} trace_reader;

static arg decode_arg(span entry)
{
    proto_reader in = proto_reader_of(entry);
    return (arg){.name = proto_find(in, MAP_KEY).bytes,
                 .type = ARG_TEXT,
                 .text = proto_find(in, MAP_VALUE).bytes};
}

static void read_args(const host_trace *trace, const process *owner, uint64_t offset, bool of_kind,
                      arg_list *out)
{
    /* One more than the offset, since an event may be the first thing in the file. */
    proto_reader in = proto_message_at(trace->sources.items[owner->source].bytes, offset - 1);
    for (proto_field field; !of_kind && proto_next(&in, &field);) {
        if (field.number == EVENT_ARGS) {
            out->failed |= !array_push(out, decode_arg(field.bytes));
        }
    }
}

static uint32_t process_of(trace_reader *reader, uint32_t device)
{
    uint32_t index = id_map_get(&reader->processes, device);
    if (index == NO_INDEX) {
        index = host_add_process(reader->builder, device, SPAN(""));
        reader->builder->failed |= !id_map_put(&reader->processes, device, index);
    }
    return index;
}

/* NULL without memory. */
static track *track_of(trace_reader *reader, uint32_t device, uint32_t resource)
{
    uint32_t index = id_map_get(&reader->tracks, id_pair(device, resource));
    if (index == NO_INDEX) {
        index = host_add_track(reader->builder, process_of(reader, device), resource, TRACK_THREAD);
        reader->builder->failed |= !id_map_put(&reader->tracks, id_pair(device, resource), index);
    }
    return index == NO_INDEX ? NULL : &reader->builder->trace->tracks.items[index];
}

static void read_device(trace_reader *reader, proto_reader entry)
{
    host_trace *trace = reader->builder->trace;
    uint32_t device = (uint32_t)proto_find(entry, MAP_KEY).value;
    proto_reader in = proto_reader_of(proto_find(entry, MAP_VALUE).bytes);
    uint32_t index = process_of(reader, device);
    if (index != NO_INDEX) {
        trace->processes.items[index].name =
            names_add(&trace->names, proto_find(in, DEVICE_NAME).bytes);
    }
    for (proto_field field; proto_next(&in, &field);) {
        proto_reader resource = proto_enter(&in, &field);
        track *line = field.number != DEVICE_RESOURCES
                          ? NULL
                          : track_of(reader, device, (uint32_t)proto_find(resource, MAP_KEY).value);
        if (line != NULL) {
            proto_reader value = proto_reader_of(proto_find(resource, MAP_VALUE).bytes);
            line->name = names_add(&trace->names, proto_find(value, RESOURCE_NAME).bytes);
        }
    }
}

static uint32_t kind_of(trace_reader *reader, span name)
{
    name_id id = names_add(&reader->builder->trace->names, name);
    uint32_t kind = id_map_get(&reader->kinds, id);
    if (kind == NO_INDEX) {
        kind = known_names_add_kind(reader->builder, name, SPAN(""));
        reader->builder->failed |= !id_map_put(&reader->kinds, id, kind);
    }
    return kind;
}

static void read_event(trace_reader *reader, proto_reader in, uint64_t offset)
{
    uint64_t numbers[EVENT_ARGS] = {0};
    span name = SPAN("");
    event_marks marks = 0;
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == EVENT_NAME) {
            name = field.bytes;
        } else if (field.number == EVENT_ARGS) {
            arg value = decode_arg(field.bytes);
            marks = marks_with(marks,
                               known_names_marks(known_names_arg_meaning(value.name), value.text));
        } else if (field.number < EVENT_ARGS) {
            numbers[field.number] = field.value;
        }
    }
    int64_t start_ps = (int64_t)numbers[EVENT_TIMESTAMP_PS];
    int64_t duration_ps = (int64_t)numbers[EVENT_DURATION_PS];
    if (in.fault != PROTO_SOUND || !times_are_usable(start_ps, duration_ps)) {
        reader->set_aside_count++;
        return;
    }
    uint32_t kind = kind_of(reader, name);
    track *line =
        track_of(reader, (uint32_t)numbers[EVENT_DEVICE], (uint32_t)numbers[EVENT_RESOURCE]);
    reader->builder->failed |=
        line == NULL || !track_push(line, start_ps, duration_ps, kind, offset + 1, marks);
    reader->event_count++;
}

static stepscope_status binary_trace_read(host_builder *builder, inflation *rest,
                                          stepscope_error *error)
{
    (void)rest;
    trace_reader reader = {.builder = builder};
    size_t first_track = builder->trace->tracks.count;
    proto_reader in = proto_reader_of(builder_source(builder)->bytes);
    const uint8_t *at = in.at;
    for (proto_field field; !builder->failed && proto_next(&in, &field); at = in.at) {
        if (field.number == TRACE_DEVICES) {
            read_device(&reader, proto_enter(&in, &field));
        } else if (field.number == TRACE_EVENTS) {
            read_event(&reader, proto_enter(&in, &field), (uint64_t)(at - in.origin));
        }
    }
    load_progress_add(builder->progress, (uint64_t)(in.end - in.origin));
    id_map_release(&reader.processes);
    id_map_release(&reader.tracks);
    id_map_release(&reader.kinds);
    if (builder->failed) {
        return error_no_memory(error);
    }
    known_names_place_tracks(builder->trace, first_track);
    host_set_aside(builder, reader.set_aside_count);
    stepscope_status status = proto_status(&in, error);
    if (status != STEPSCOPE_OK && reader.event_count > 0) {
        host_warn_of_loss(builder, "the file is %s (%s); %" PRIu64 " whole events were kept",
                          in.fault == PROTO_CUT_SHORT ? "cut short" : "damaged", error->message,
                          reader.event_count);
        return STEPSCOPE_OK;
    }
    return status;
}

/* Field 4 is a host's name in an XSpace, and an event in the old format. */
static bool is_binary_trace(span bytes)
{
    proto_reader in = proto_reader_of(bytes);
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == 4 && field.bytes.size > 0) {
            return (unsigned char)field.bytes.data[0] < ' ';
        }
    }
    return false;
}

/* The Trace message starts with a device (field 1) or an event (field 4), and each of those with
 * a field of its own, which tells it from text that starts with a newline or a quote. */
static bool starts_binary_trace(span start)
{
    size_t at = 1;
    while (at < start.size && (start.data[at] & 0x80) != 0) {
        at++;
    }
    span first_tags = SPAN("\x08\x10\x12\x1a\x48\x50");
    return at + 1 < start.size && (start.data[0] == 0x0a || start.data[0] == 0x22) &&
           memchr(first_tags.data, start.data[at + 1], first_tags.size) != NULL;
}

const format_reader BINARY_TRACE_READER = {
    .source = {"trace", read_args, hlo_proto_read},
    .recognizes = is_binary_trace,
    .sniffs = starts_binary_trace,
    .read = binary_trace_read,
};
