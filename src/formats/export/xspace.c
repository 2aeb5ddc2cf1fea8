/* Writes hosts as one XSpace, an event at a time. */
#include "base/text.h"
#include "formats/export/export.h"
#include "formats/xspace/args.h"
#include "formats/xspace/reader.h"
#include "formats/xspace_writer.h"
#include "model/order.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* A plane's or line's length is only known at its end, so room is left for the longest varint
 * that Google's parser takes, and filled in then. */
enum { LENGTH_BYTES = 5 };

typedef struct xspace_writer {
    export_stream stream;
    const export_job *job;
    int64_t plane_count;
    int64_t device_count;
    /* These are of the current plane. */
    name_table stat_names;
    buffer metadata;
    id_map kind_ids;
    int64_t line_count;
    arg_list args;
    buffer text;
    bool failed;
} xspace_writer;

static uint64_t begin_long(xspace_writer *writer, uint32_t number)
{
    char start[1 + LENGTH_BYTES] = {(char)(number << 3 | PROTO_BYTES)};
    buffer_append(&writer->stream.pending, start, sizeof start);
    return writer->stream.written + writer->stream.pending.size;
}

static void end_long(xspace_writer *writer, uint64_t start)
{
    export_stream *out = &writer->stream;
    uint64_t length = out->written + out->pending.size - start;
    char bytes[LENGTH_BYTES];
    for (size_t i = 0; i < LENGTH_BYTES; i++) {
        bytes[i] = (char)((length >> (7 * i) & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
    }
    if (out->fault.status != STEPSCOPE_OK || out->pending.failed) {
        return;
    }
    if (length >> (7 * LENGTH_BYTES) != 0) {
        error_write(&out->fault, STEPSCOPE_TOO_LARGE,
                    "a plane is over 32 GiB; export a window of it");
    } else if (start > out->written) {
        memcpy(out->pending.data + (start - out->written - LENGTH_BYTES), bytes, LENGTH_BYTES);
    } else if (pwrite(out->descriptor, bytes, LENGTH_BYTES, (off_t)(start - LENGTH_BYTES)) !=
               LENGTH_BYTES) {
        (void)error_write_errno(&out->fault, "cannot write");
    }
}

static void write_stat(xspace_writer *writer, buffer *out, uint32_t field, const arg *stat)
{
    name_id id = names_add(&writer->stat_names, stat->name);
    if (stat->type == ARG_INT || stat->type == ARG_UINT) {
        xspace_write_integer_stat(out, field, id,
                                  stat->type == ARG_INT ? XSTAT_INT64 : XSTAT_UINT64,
                                  (uint64_t)stat->integer);
    } else if (stat->type == ARG_REAL) {
        xspace_write_double_stat(out, field, id, stat->real);
    } else if (stat->type == ARG_BYTES) {
        size_t mark = proto_begin(out, field);
        proto_write_varint(out, XSTAT_METADATA_ID, id);
        proto_write_bytes(out, XSTAT_BYTES, stat->text);
        proto_end(out, mark);
    } else {
        xspace_write_text_stat(out, field, id, stat->text);
    }
}

static void write_metadata(xspace_writer *writer, uint64_t id, span name, span label,
                           const arg *stats, size_t count)
{
    buffer *out = &writer->metadata;
    size_t entry = proto_begin(out, XPLANE_EVENT_METADATA);
    proto_write_varint(out, MAP_KEY, id);
    size_t value = proto_begin(out, MAP_VALUE);
    proto_write_varint(out, XMETADATA_ID, id);
    proto_write_string(out, XMETADATA_NAME, name);
    if (label.size > 0) {
        proto_write_string(out, XMETADATA_DISPLAY_NAME, label);
    }
    for (size_t i = 0; i < count; i++) {
        write_stat(writer, out, XMETADATA_STATS, &stats[i]);
    }
    proto_end(out, value);
    proto_end(out, entry);
}

static bool is_from_xspace(const host_trace *trace, uint32_t owner)
{
    return trace->sources.items[trace->processes.items[owner].source].format ==
           &XSPACE_READER.source;
}

/* The event's arguments have been read. */
static uint32_t kind_id_of(xspace_writer *writer, size_t host_index, const track *line,
                           uint32_t index)
{
    const host_trace *trace = writer->job->hosts[host_index].trace;
    const event_kind *kind = event_kind_of(trace, line, index);
    uint64_t key = id_pair((uint32_t)host_index, line->kind[index]);
    uint32_t id = id_map_get(&writer->kind_ids, key);
    if (id == NO_INDEX) {
        id = (uint32_t)writer->kind_ids.count + 1;
        arg_list *args = &writer->args;
        arg category = {SPAN(XSTAT_CHROME_CATEGORY), ARG_TEXT,
                        .text = names_get(&trace->names, kind->category)};
        writer->failed |= !id_map_put(&writer->kind_ids, key, id) ||
                          (kind->category != 0 && !is_from_xspace(trace, line->process) &&
                           !array_push(args, category));
        write_metadata(
            writer, id, names_get(&trace->names, kind->name), names_get(&trace->names, kind->label),
            args->count == 0 ? NULL : args->items + args->own_count, args->count - args->own_count);
    }
    return id;
}

static void write_integer(xspace_writer *writer, const char *name, int64_t value)
{
    write_stat(writer, &writer->stream.pending, XEVENT_STATS,
               &(arg){span_of(name), ARG_INT, value});
}

static void append_dimensions(buffer *out, const char *label, span list)
{
    buffer_append_text(out, label);
    for (size_t i = 0; i < list.size; i++) {
        if (strchr("[] ", list.data[i]) == NULL) {
            buffer_append_char(out, list.data[i]);
        }
    }
}

/* What XProf looks for in place of PyTorch's names. */
static void write_translations(xspace_writer *writer, const event_kind *kind, span name)
{
    const arg_list *args = &writer->args;
    int64_t number = 0;
    (void)span_take_until(&name, '#');
    if (kind->is_step && text_to_int(name, &number)) {
        write_integer(writer, "step_num", number);
        write_integer(writer, "_r", 1);
    }
    if (args_find(args, "correlation") != NULL) {
        write_integer(writer, "correlation_id", args_int(args, "correlation", 0));
    }
    if (kind->role == ROLE_KERNEL && args_text(args, "grid").size > 0) {
        writer->text.size = 0;
        buffer_printf(&writer->text,
                      "regs:%" PRId64 " static_shared:%" PRId64 " dynamic_shared:0 occ_pct:%g",
                      args_int(args, "registers per thread", 0), args_int(args, "shared memory", 0),
                      args_real(args, "est. achieved occupancy %", 0));
        append_dimensions(&writer->text, " grid:", args_text(args, "grid"));
        append_dimensions(&writer->text, " block:", args_text(args, "block"));
        write_stat(writer, &writer->stream.pending, XEVENT_STATS,
                   &(arg){SPAN("kernel_details"), ARG_TEXT, .text = buffer_span(&writer->text)});
    }
}

static void write_event(xspace_writer *writer, size_t host_index, const track *line, uint32_t index)
{
    const export_host *one = &writer->job->hosts[host_index];
    buffer *out = &writer->stream.pending;
    args_read(&writer->args, one->trace, line, index);
    size_t mark = proto_begin(out, XLINE_EVENTS);
    proto_write_varint(out, XEVENT_METADATA_ID, kind_id_of(writer, host_index, line, index));
    proto_write_varint(out, XEVENT_OFFSET_PS, (uint64_t)(line->start_ps[index] + one->shift_ps));
    proto_write_varint(out, XEVENT_DURATION_PS, (uint64_t)line->duration_ps[index]);
    for (size_t i = 0; i < writer->args.own_count; i++) {
        write_stat(writer, out, XEVENT_STATS, &writer->args.items[i]);
    }
    if (!is_from_xspace(one->trace, line->process)) {
        write_translations(writer, event_kind_of(one->trace, line, index),
                           event_name(one->trace, line, index));
    }
    proto_end(out, mark);
    export_stream_drain(&writer->stream);
}

static void write_line(xspace_writer *writer, size_t host_index, const track *line)
{
    const export_host *one = &writer->job->hosts[host_index];
    bool is_alone = writer->job->host_count == 1 && one->trace->sources.count == 1;
    bool keeps_id = is_alone && is_from_xspace(one->trace, line->process);
    writer->text.size = 0;
    if (track_is_stream(line) &&
        !span_starts_with(names_get(&one->trace->names, line->name), "Stream") &&
        !span_is(names_get(&one->trace->names, line->name), "XLA Ops")) {
        buffer_printf(&writer->text, "Stream #%" PRId64 "(Compute)", line->id);
    } else {
        export_append_track_name(&writer->text, one->trace, line);
    }
    uint64_t start = begin_long(writer, XPLANE_LINES);
    proto_write_varint(&writer->stream.pending, XLINE_ID,
                       (uint64_t)(keeps_id ? line->id : ++writer->line_count));
    proto_write_string(&writer->stream.pending, XLINE_NAME, buffer_span(&writer->text));
    if (writer->job->host_count > 1) {
        buffer_printf(&writer->text, " on %s", one->name);
        proto_write_string(&writer->stream.pending, XLINE_DISPLAY_NAME, buffer_span(&writer->text));
    }
    for (uint32_t i = 0; i < line->count; i++) {
        if (export_has_time(one, line->start_ps[i], event_end_ps(line, i))) {
            write_event(writer, host_index, line, i);
        }
    }
    end_long(writer, start);
}

static void write_counter(xspace_writer *writer, const export_host *one, const counter *series)
{
    buffer *out = &writer->stream.pending;
    uint32_t id = (uint32_t)writer->kind_ids.count + 1;
    writer->failed |= !id_map_put(&writer->kind_ids, id_pair(NO_INDEX, id), id);
    write_metadata(writer, id, names_get(&one->trace->names, series->name), SPAN(""), NULL, 0);
    uint64_t start = begin_long(writer, XPLANE_LINES);
    proto_write_varint(out, XLINE_ID, (uint64_t)++writer->line_count);
    proto_write_string(out, XLINE_NAME, SPAN(XLINE_COUNTERS));
    for (size_t i = 0; i < series->samples.count; i++) {
        counter_sample sample = series->samples.items[i];
        if (export_has_time(one, sample.time_ps, sample.time_ps)) {
            size_t mark = proto_begin(out, XLINE_EVENTS);
            proto_write_varint(out, XEVENT_METADATA_ID, id);
            proto_write_varint(out, XEVENT_OFFSET_PS, (uint64_t)(sample.time_ps + one->shift_ps));
            write_stat(writer, out, XEVENT_STATS,
                       &(arg){SPAN(XSTAT_COUNTER_VALUE), ARG_REAL, .real = sample.value});
            proto_end(out, mark);
            export_stream_drain(&writer->stream);
        }
    }
    end_long(writer, start);
}

static uint64_t begin_plane(xspace_writer *writer, span name)
{
    uint64_t start = begin_long(writer, XSPACE_PLANES);
    proto_write_varint(&writer->stream.pending, XPLANE_ID, (uint64_t)writer->plane_count++);
    proto_write_string(&writer->stream.pending, XPLANE_NAME, name);
    return start;
}

static void end_plane(xspace_writer *writer, uint64_t start)
{
    buffer *out = &writer->stream.pending;
    span metadata = buffer_span(&writer->metadata);
    buffer_append(out, metadata.data, metadata.size);
    for (name_id id = 1; id < names_count(&writer->stat_names); id++) {
        xspace_write_metadata(out, XPLANE_STAT_METADATA, id, names_get(&writer->stat_names, id));
    }
    end_long(writer, start);
    writer->failed |= writer->metadata.failed || writer->stat_names.failed;
    buffer_release(&writer->metadata);
    names_release(&writer->stat_names);
    id_map_release(&writer->kind_ids);
}

static void write_facts(xspace_writer *writer, const host_trace *trace, uint32_t owner)
{
    fact_range facts = host_facts_of(trace, owner);
    for (size_t i = 0; i < facts.count; i++) {
        const fact *entry = &facts.items[i];
        arg stat = {names_get(&trace->names, entry->key), ARG_TEXT,
                    .text = names_get(&trace->names, entry->value)};
        bool is_real = span_starts_with(stat.name, "peak_") || span_contains(stat.text, ".");
        stat.type = span_ends_with(stat.name, "version")                ? ARG_TEXT
                    : !is_real && text_to_int(stat.text, &stat.integer) ? ARG_INT
                    : text_to_double(stat.text, &stat.real)             ? ARG_REAL
                                                                        : ARG_TEXT;
        if (!span_is(stat.name, "hostname")) {
            write_stat(writer, &writer->stream.pending, XPLANE_STATS, &stat);
        }
    }
}

static void write_host_plane(xspace_writer *writer)
{
    uint64_t start = begin_plane(writer, SPAN(XPLANE_HOST));
    for (size_t index = 0; index < writer->job->host_count; index++) {
        const export_host *one = &writer->job->hosts[index];
        for (size_t i = 0; i < one->trace->tracks.count; i++) {
            const track *line = &one->trace->tracks.items[i];
            if (line->count > 0 && one->trace->processes.items[line->process].device == 0) {
                write_line(writer, index, line);
            }
        }
        for (size_t i = 0; i < one->trace->counters.count; i++) {
            if (!is_from_xspace(one->trace, one->trace->counters.items[i].process)) {
                write_counter(writer, one, &one->trace->counters.items[i]);
            }
        }
        write_facts(writer, one->trace, NO_INDEX);
    }
    end_plane(writer, start);
}

static void write_device_plane(xspace_writer *writer, size_t host_index, uint32_t owner,
                               const uint32_t *tracks, size_t track_count)
{
    const host_trace *trace = writer->job->hosts[host_index].trace;
    const process *device = &trace->processes.items[owner];
    span name = names_get(&trace->names, device->device);
    writer->text.size = 0;
    if (writer->job->host_count == 1 && span_starts_with(name, "/device:")) {
        buffer_append(&writer->text, name.data, name.size);
    } else {
        buffer_printf(&writer->text, "/device:%s:%" PRId64,
                      span_contains(name, "TPU") ? "TPU" : "GPU",
                      writer->job->host_count == 1 ? device->id : writer->device_count++);
    }
    uint64_t start = begin_plane(writer, buffer_span(&writer->text));
    for (size_t i = 0; i < track_count; i++) {
        if (trace->tracks.items[tracks[i]].count > 0) {
            write_line(writer, host_index, &trace->tracks.items[tracks[i]]);
        }
    }
    write_facts(writer, trace, owner);
    end_plane(writer, start);
}

static bool process_before(const void *context, uint32_t left, uint32_t right)
{
    const track *tracks = context;
    return tracks[left].process < tracks[right].process;
}

static void write_device_planes(xspace_writer *writer, size_t host_index)
{
    const host_trace *trace = writer->job->hosts[host_index].trace;
    uint32_t *order = order_by(trace->tracks.count, process_before, trace->tracks.items);
    writer->failed |= order == NULL;
    size_t end = 0;
    for (uint32_t owner = 0; order != NULL && owner < trace->processes.count; owner++) {
        size_t first = end;
        while (end < trace->tracks.count && trace->tracks.items[order[end]].process == owner) {
            end++;
        }
        if (trace->processes.items[owner].device != 0) {
            write_device_plane(writer, host_index, owner, order + first, end - first);
        }
    }
    storage_free(order);
}

/* XProf finds a program by the number in its name. */
static void write_programs(xspace_writer *writer, const host_trace *trace)
{
    uint64_t start = begin_plane(writer, SPAN("/host:metadata"));
    for (size_t i = 0; i < trace->programs.count; i++) {
        const xla_program *stored = &trace->programs.items[i];
        span name = names_get(&trace->names, stored->name);
        const char *bracket = strrchr(name.data, '(');
        uint64_t id = bracket == NULL ? i : strtoull(bracket + 1, NULL, 10);
        arg stats[] = {{SPAN(XSTAT_HLO_PROTO), ARG_BYTES,
                        .text = {trace->sources.items[stored->source].bytes.data + stored->offset,
                                 stored->size}},
                       {SPAN("program_id"), ARG_UINT, (int64_t)id}};
        write_metadata(writer, id, name, SPAN(""), stats, ARRAY_COUNT(stats));
    }
    end_plane(writer, start);
}

static void write_ops_end(buffer *out, int64_t unix_ns)
{
    size_t plane = proto_begin(out, XSPACE_PLANES);
    proto_write_string(out, XPLANE_NAME, SPAN("stepscope"));
    xspace_write_metadata(out, XPLANE_STAT_METADATA, 1, SPAN(FACT_OPS_END));
    xspace_write_integer_stat(out, XPLANE_STATS, 1, XSTAT_INT64, (uint64_t)unix_ns);
    proto_end(out, plane);
}

stepscope_status export_xspace(const export_job *job, stepscope_error *error)
{
    xspace_writer writer = {.stream = {job->descriptor}, .job = job};
    int64_t end_ps = 0;
    write_host_plane(&writer);
    for (size_t index = 0; index < job->host_count; index++) {
        const host_trace *trace = job->hosts[index].trace;
        write_device_planes(&writer, index);
        if (trace->programs.count > 0) {
            write_programs(&writer, trace);
        }
        end_ps = MAX_OF(end_ps, trace->facts.end_ps + job->hosts[index].shift_ps);
    }
    if (job->ops_end_unix_ns != 0) {
        write_ops_end(&writer.stream.pending, job->ops_end_unix_ns);
    }
    if (job->origin_unix_ns != 0) {
        int64_t length_ns = MIN_OF(end_ps / PS_PER_NS + 1, INT64_MAX - job->origin_unix_ns);
        xspace_write_environment(&writer.stream.pending, job->origin_unix_ns,
                                 job->origin_unix_ns + length_ns);
    }
    for (size_t index = 0; index < job->host_count; index++) {
        proto_write_string(&writer.stream.pending, XSPACE_HOSTNAMES,
                           span_of(job->hosts[index].name));
    }
    bool failed = writer.failed || writer.args.failed || writer.text.failed;
    args_release(&writer.args);
    buffer_release(&writer.text);
    return export_stream_finish(&writer.stream, failed, error);
}
