#include "formats/xspace/reader.h"

#include "base/parallel.h"
#include "base/text.h"
#include "formats/hlo/reader.h"
#include "formats/known_names.h"
#include "formats/xspace/args.h"
#include "formats/xspace/line.h"
#include "formats/xspace_schema.h"
#include "model/order.h"
#include "wire/proto_fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct xspace_reader {
    host_builder *builder;
    span bytes;
    ARRAY_OF(xspace_plane) planes;
    ARRAY_OF(xspace_line) lines;
    uint32_t *line_order;
    xspace_clock clock;
    stepscope_error fault; /* The first. */
    bool is_cut_short;
    bool has_named_plane;
    uint64_t unnamed_count;
} xspace_reader;

static void note_fault(xspace_reader *reader, const proto_reader *in)
{
    if (in->fault != PROTO_SOUND && reader->fault.status == STEPSCOPE_OK) {
        (void)proto_status(in, &reader->fault);
        reader->is_cut_short = in->fault == PROTO_CUT_SHORT &&
                               (const char *)in->end == reader->bytes.data + reader->bytes.size;
    }
}

/* Like proto_next(), but also gives what there is of a message that the file's end cut. */
static bool next_even_if_cut(proto_reader *in, proto_field *field)
{
    return in->fault == PROTO_SOUND &&
           (proto_next(in, field) || (in->fault == PROTO_CUT_SHORT && field->bytes.size > 0));
}

typedef struct map_entry {
    uint64_t key;
    proto_reader value;
    uint64_t value_offset; /* Of its field. */
} map_entry;

static map_entry read_map_entry(const proto_reader *parent, const proto_field *entry)
{
    proto_reader in = proto_enter(parent, entry);
    map_entry result = {.value = proto_reader_of(SPAN(""))};
    const uint8_t *at = in.at;
    for (proto_field field; proto_next(&in, &field); at = in.at) {
        if (field.number == MAP_KEY) {
            result.key = field.value;
        } else if (field.number == MAP_VALUE) {
            result.value = proto_enter(&in, &field);
            result.value_offset = (uint64_t)(at - in.origin);
        }
    }
    return result;
}

static void read_stat_names(host_builder *builder, xspace_plane *plane, proto_reader in)
{
    host_trace *trace = builder->trace;
    size_t first = trace->arg_names.count;
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == XPLANE_STAT_METADATA) {
            map_entry entry = read_map_entry(&in, &field);
            span name = proto_find(entry.value, XMETADATA_NAME).bytes;
            arg_meaning meaning = known_names_arg_meaning(name);
            builder->failed |=
                !column_push(&trace->arg_names,
                             (arg_name){entry.key, names_add(&trace->names, name)}) ||
                !id_table_put(&plane->meanings, entry.key, meaning);
        }
    }
    process *owner = &trace->processes.items[plane->process];
    owner->first_arg_name = (uint32_t)first;
    owner->arg_name_count = (uint32_t)(trace->arg_names.count - first);
    if (owner->arg_name_count > 1) {
        qsort(trace->arg_names.items + first, owner->arg_name_count, sizeof(arg_name),
              xspace_compare_arg_names);
    }
}

typedef struct kind_details {
    span name;
    span label;
    char category[64]; /* Chrome's, in a file that `export` wrote. */
    char hlo_category[64];
    span hlo_proto;
    bool has_stats;
} kind_details;

static kind_details read_kind_details(const host_trace *trace, const process *owner,
                                      proto_reader in)
{
    kind_details details = {0};
    for (proto_field field; proto_next(&in, &field);) {
        arg stat;
        if (field.number == XMETADATA_NAME) {
            details.name = field.bytes;
        } else if (field.number == XMETADATA_DISPLAY_NAME) {
            details.label = field.bytes;
        } else if (field.number == XMETADATA_STATS &&
                   xspace_decode_stat(trace, owner, field.bytes, &stat)) {
            details.has_stats = true;
            if (span_is(stat.name, XSTAT_HLO_PROTO) && stat.type == ARG_BYTES) {
                details.hlo_proto = stat.text;
            } else if (span_is(stat.name, "hlo_category")) {
                text_copy(details.hlo_category, sizeof details.hlo_category, stat.text);
            } else if (span_is(stat.name, XSTAT_CHROME_CATEGORY)) {
                text_copy(details.category, sizeof details.category, stat.text);
            }
        }
    }
    return details;
}

static bool is_device(const host_trace *trace, const process *owner)
{
    return span_starts_with(names_get(&trace->names, owner->name), "/device:");
}

static void read_kind(xspace_reader *reader, xspace_plane *plane, map_entry entry)
{
    host_builder *builder = reader->builder;
    host_trace *trace = builder->trace;
    const process *owner = &trace->processes.items[plane->process];
    kind_details details = read_kind_details(trace, owner, entry.value);
    uint32_t index = known_names_add_kind(builder, details.name, span_of(details.category));
    if (index == NO_INDEX || !id_table_put(&plane->kinds, entry.key, index)) {
        builder->failed = true;
        return;
    }
    event_kind *kind = &trace->kinds.items[index];
    kind->args = details.has_stats ? entry.value_offset : 0;
    kind->label = names_add(&trace->names, details.label);
    if (is_device(trace, owner) && !known_names_category_is_known(span_of(details.category))) {
        known_names_make_device_work(kind, details.name, span_of(details.hlo_category));
    }
    if (details.hlo_category[0] != '\0') {
        kind->category = names_add(&trace->names, span_of(details.hlo_category));
    }
    if (details.hlo_proto.size > 0) {
        xla_program found = {(uint64_t)(details.hlo_proto.data - reader->bytes.data),
                             details.hlo_proto.size, kind->name, owner->source};
        builder->failed |= !column_push(&trace->programs, found);
    }
}

static void read_fact(xspace_reader *reader, const xspace_plane *plane, span bytes)
{
    host_trace *trace = reader->builder->trace;
    const process *owner = &trace->processes.items[plane->process];
    arg stat;
    if (!xspace_decode_stat(trace, owner, bytes, &stat) || stat.type == ARG_BYTES) {
        return;
    }
    /* Copies, because the stat points into the names that a fact adds to. */
    char key[128];
    char value[512];
    text_copy(key, sizeof key, stat.name);
    if (stat.type == ARG_TEXT) {
        text_copy(value, sizeof value, stat.text);
    } else if (stat.type == ARG_REAL) {
        snprintf(value, sizeof value, "%.15g", stat.real);
    } else {
        snprintf(value, sizeof value, stat.type == ARG_INT ? "%" PRId64 : "%" PRIu64, stat.integer);
    }
    if (strcmp(key, XSTAT_PROFILE_START) == 0) {
        reader->clock.origin_unix_ns = MAX_OF(stat.integer, 0);
    } else if (strcmp(key, XSTAT_PROFILE_STOP) != 0) {
        host_add_fact(reader->builder, is_device(trace, owner) ? plane->process : NO_INDEX,
                      span_of(key), span_of(value));
    }
}

static void add_line(xspace_reader *reader, const xspace_plane *plane, proto_reader in)
{
    xspace_line line = {.in = in,
                        .plane = (uint32_t)reader->planes.count - 1,
                        .track = host_add_track(reader->builder, plane->process, 0, TRACK_THREAD)};
    for (proto_field field; proto_next(&in, &field) && field.number != XLINE_EVENTS;) {
        line.timestamp_ns =
            field.number == XLINE_TIMESTAMP_NS ? (int64_t)field.value : line.timestamp_ns;
    }
    reader->builder->failed |= line.track == NO_INDEX || !array_push(&reader->lines, line);
}

static void read_plane(xspace_reader *reader, proto_reader in)
{
    host_builder *builder = reader->builder;
    span name = proto_find(in, XPLANE_NAME).bytes;
    reader->has_named_plane |= name.size > 0 && (unsigned char)name.data[0] >= ' ';
    uint32_t owner = host_add_process(builder, (int64_t)reader->planes.count, name);
    if (owner == NO_INDEX || !array_push(&reader->planes, (xspace_plane){.process = owner})) {
        builder->failed = true;
        return;
    }
    xspace_plane *plane = &reader->planes.items[reader->planes.count - 1];
    read_stat_names(builder, plane, in);
    for (proto_field field; !builder->failed && next_even_if_cut(&in, &field);) {
        if (field.number == XPLANE_LINES && field.type == PROTO_BYTES) {
            add_line(reader, plane, proto_enter(&in, &field));
        } else if (field.number == XPLANE_EVENT_METADATA && in.fault == PROTO_SOUND) {
            read_kind(reader, plane, read_map_entry(&in, &field));
        } else if (field.number == XPLANE_STATS && in.fault == PROTO_SOUND) {
            read_fact(reader, plane, field.bytes);
        }
    }
    note_fault(reader, &in);
}

static void read_space(xspace_reader *reader)
{
    host_builder *builder = reader->builder;
    proto_reader in = proto_reader_of(reader->bytes);
    for (proto_field field; !builder->failed && next_even_if_cut(&in, &field);) {
        note_fault(reader, &in);
        if (field.number == XSPACE_PLANES && field.type == PROTO_BYTES) {
            read_plane(reader, proto_enter(&in, &field));
        } else if (field.number == XSPACE_HOSTNAMES && field.bytes.size > 0) {
            host_add_fact(builder, NO_INDEX, SPAN("hostname"), field.bytes);
        } else if ((field.number == XSPACE_ERRORS || field.number == XSPACE_WARNINGS) &&
                   field.bytes.size > 0) {
            host_warn(builder, "the profiler reported: %.*s", (int)MIN_OF(field.bytes.size, 900),
                      field.bytes.data);
        }
    }
    note_fault(reader, &in);
}

static void set_clock(xspace_reader *reader)
{
    int64_t earliest_ns = INT64_MAX;
    for (size_t i = 0; i < reader->lines.count; i++) {
        if (timestamp_is_time_of_day(reader->lines.items[i].timestamp_ns)) {
            earliest_ns = MIN_OF(earliest_ns, reader->lines.items[i].timestamp_ns);
        }
    }
    if (reader->clock.origin_unix_ns == 0 && earliest_ns != INT64_MAX) {
        reader->clock.origin_unix_ns = earliest_ns;
    }
    reader->clock.shift_ps = host_adopt_origin(reader->builder, reader->clock.origin_unix_ns);
}

static bool line_is_longer(const void *context, uint32_t left, uint32_t right)
{
    const xspace_line *lines = context;
    return lines[left].in.end - lines[left].in.at > lines[right].in.end - lines[right].in.at;
}

static void read_line(void *context, size_t index)
{
    xspace_reader *reader = context;
    xspace_line *line = &reader->lines.items[reader->line_order[index]];
    xspace_line_read(line, &reader->planes.items[line->plane], reader->clock, reader->builder);
}

static void name_unknown_kinds(xspace_reader *reader, const xspace_line *line, track *out)
{
    host_builder *builder = reader->builder;
    xspace_plane *plane = &reader->planes.items[line->plane];
    for (size_t i = 0, next = 0; next < line->unknown_ids.count && !builder->failed; i++) {
        if (out->kind[i] != NO_INDEX) {
            continue;
        }
        uint64_t id = line->unknown_ids.items[next++];
        out->kind[i] = id_table_get(&plane->kinds, id);
        if (out->kind[i] == NO_INDEX) {
            char name[48];
            snprintf(name, sizeof name, "unnamed %" PRIu64, id);
            out->kind[i] = known_names_add_kind(builder, span_of(name), SPAN(""));
            builder->failed |= !id_table_put(&plane->kinds, id, out->kind[i]);
        }
    }
    reader->unnamed_count += line->unknown_ids.count;
}

static void read_samples(host_builder *builder, const track *line)
{
    arg_list args = {0};
    for (uint32_t i = 0; i < line->count && !builder->failed; i++) {
        args_read(&args, builder->trace, line, i);
        const arg *value = args_find(&args, XSTAT_COUNTER_VALUE);
        value = value == NULL && args.count > 0 ? &args.items[0] : value;
        if (value != NULL && value->type <= ARG_REAL) {
            host_add_sample(builder, line->process, event_kind_of(builder->trace, line, i)->name,
                            (counter_sample){line->start_ps[i], value->real});
        }
    }
    builder->failed |= args.failed;
    args_release(&args);
}

static void finish_line(xspace_reader *reader, const xspace_line *line)
{
    host_builder *builder = reader->builder;
    host_trace *trace = builder->trace;
    track *out = &trace->tracks.items[line->track];
    out->name = names_add(&trace->names, line->name.size > 0 ? line->name : line->display_name);
    known_names_place_track(trace, out);
    note_fault(reader, &line->in);
    name_unknown_kinds(reader, line, out);
    for (size_t i = 0; i < line->launches.count && !builder->failed; i++) {
        builder->failed = !column_push(&builder->launches, line->launches.items[i]);
    }
    if (out->role == TRACK_SAMPLES) {
        read_samples(builder, out);
    }
}

/* Bytes above 127 became U+FFFD: a program took the file for text. No length can be trusted. */
static bool went_through_text_decoder(span bytes)
{
    span start = {bytes.data, MIN_OF(bytes.size, 1 << 16)};
    for (size_t at = 0, size = 0; at < start.size; at += size) {
        size = text_utf8_length((span){bytes.data + at, bytes.size - at});
        if (size == 0) {
            return false;
        }
    }
    return span_contains(start, "\xef\xbf\xbd");
}

static stepscope_status judge(const xspace_reader *reader, uint64_t event_count,
                              stepscope_error *error)
{
    const char *state = reader->is_cut_short ? "cut short" : "damaged";
    if (reader->fault.status != STEPSCOPE_OK && went_through_text_decoder(reader->bytes)) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "%s; the file is damaged: it was copied as text, which replaced its "
                         "bytes with U+FFFD",
                         reader->fault.message);
    }
    if (!reader->has_named_plane && event_count == 0 &&
        reader->planes.count + reader->fault.status > 0) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "%s; the file is damaged, or is no XSpace or Chrome trace",
                         reader->fault.status == STEPSCOPE_OK ? "byte 0: no plane has a name"
                                                              : reader->fault.message);
    }
    if (reader->fault.status != STEPSCOPE_OK && event_count == 0) {
        return error_set(error, STEPSCOPE_BAD_DATA, "%s; the file is %s before its first event",
                         reader->fault.message, state);
    }
    if (reader->fault.status != STEPSCOPE_OK) {
        host_warn_of_loss(reader->builder,
                          "the file is %s (%s); %" PRIu64 " whole events were kept", state,
                          reader->fault.message, event_count);
    }
    if (reader->unnamed_count > 0) {
        host_warn(reader->builder, "the names of %" PRIu64 " events %s", reader->unnamed_count,
                  reader->is_cut_short ? "were lost with the end of the file" : "are missing");
    }
    return STEPSCOPE_OK;
}

static stepscope_status xspace_read(host_builder *builder, inflation *rest, stepscope_error *error)
{
    (void)rest;
    xspace_reader reader = {.builder = builder, .bytes = builder_source(builder)->bytes};
    read_space(&reader);
    set_clock(&reader);
    reader.line_order = order_by(reader.lines.count, line_is_longer, reader.lines.items);
    builder->failed |= reader.line_order == NULL;
    if (!builder->failed) {
        parallel_for(reader.lines.count, read_line, &reader);
    }
    uint64_t event_count = 0;
    uint64_t set_aside_count = 0;
    for (size_t i = 0; i < reader.lines.count; i++) {
        xspace_line *line = &reader.lines.items[i];
        builder->failed |= line->failed;
        if (!builder->failed) {
            finish_line(&reader, line);
        }
        event_count += builder->trace->tracks.items[line->track].count;
        set_aside_count += line->set_aside_count;
        column_release(&line->launches);
        column_release(&line->unknown_ids);
    }
    host_set_aside(builder, set_aside_count);
    stepscope_status status = judge(&reader, event_count, error);
    for (size_t i = 0; i < reader.planes.count; i++) {
        id_table_release(&reader.planes.items[i].kinds);
        id_table_release(&reader.planes.items[i].meanings);
    }
    storage_free(reader.line_order);
    free(reader.planes.items);
    free(reader.lines.items);
    return status;
}

/* It has no mark of its own, so it is what a file is taken for when no other format knows it. */
const format_reader XSPACE_READER = {
    .source = {"xspace", xspace_read_args, hlo_proto_read},
    .read = xspace_read,
};
