/* Writes hosts as one Chrome trace, an event at a time. */
#include "formats/chrome/reader.h"
#include "formats/export/export.h"
#include "formats/merged_ranks.h"
#include "model/flows.h"
#include "wire/json_reader.h"
#include "wire/json_writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Viewers drop an event that overlaps another on its thread without nesting in it, so such
 * events go to further threads of the same name. */
enum { MAX_LANES = 64 };

typedef ARRAY_OF(int64_t) open_ends;

typedef struct chrome_writer {
    export_stream stream;
    json_writer json;
    const export_job *job;
    const export_host *current;
    int64_t first_pid; /* 0 while the file's own ids are kept. */
    int64_t first_tid;
    int64_t next_tid;
    int64_t next_id;
    id_map thread_of_instants;
    open_ends lanes[MAX_LANES];
    arg_list args;
    buffer text;
    bool failed;
} chrome_writer;

static int64_t pid_of(const chrome_writer *writer, uint32_t index)
{
    return writer->first_pid == 0 ? writer->current->trace->processes.items[index].id
                                  : writer->first_pid + index;
}

static int64_t in_ns(const chrome_writer *writer, int64_t time_ps)
{
    return (time_ps + writer->current->shift_ps) / PS_PER_NS;
}

static void write_microseconds(chrome_writer *writer, const char *key, int64_t time_ns)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRId64 ".%03d", time_ns / 1000, (int)llabs(time_ns % 1000));
    json_write_raw(&writer->json, key, span_of(text));
}

static void begin_entry(chrome_writer *writer, const char *phase, span name, uint32_t owner,
                        int64_t tid)
{
    buffer_append_text(&writer->stream.pending, writer->json.needs_comma ? ",\n" : "\n");
    writer->json.needs_comma = false;
    export_stream_drain(&writer->stream);
    json_begin_object(&writer->json, NULL);
    json_write_text(&writer->json, "ph", phase);
    json_write_span(&writer->json, "name", name);
    json_write_int(&writer->json, "pid", pid_of(writer, owner));
    json_write_int(&writer->json, "tid", tid);
}

/* The name is in `text`. */
static void write_name(chrome_writer *writer, const char *what, uint32_t owner, int64_t tid)
{
    begin_entry(writer, "M", span_of(what), owner, tid);
    json_begin_object(&writer->json, "args");
    json_write_span(&writer->json, "name", buffer_span(&writer->text));
    if (writer->job->host_count > 1 && strcmp(what, "process_name") == 0) {
        json_write_text(&writer->json, FACT_RANK_LABEL, writer->current->name);
    }
    json_end_object(&writer->json);
    json_end_object(&writer->json);
}

static void write_arg(chrome_writer *writer, const arg *member)
{
    char number[32];
    writer->text.size = 0;
    buffer_append(&writer->text, member->name.data, member->name.size);
    const char *key = buffer_text(&writer->text);
    if (member->type == ARG_INT) {
        json_write_int(&writer->json, key, member->integer);
    } else if (member->type == ARG_UINT) {
        snprintf(number, sizeof number, "%" PRIu64, (uint64_t)member->integer);
        json_write_raw(&writer->json, key, span_of(number));
    } else if (member->type == ARG_REAL) {
        json_write_double(&writer->json, key, member->real);
    } else if (member->type == ARG_BYTES) {
        snprintf(number, sizeof number, "(%zu bytes)", member->text.size);
        json_write_text(&writer->json, key, number);
    } else if (member->type == ARG_JSON && json_is_valid(member->text)) {
        json_write_raw(&writer->json, key, member->text);
    } else {
        json_write_span(&writer->json, key, member->text);
    }
}

static void write_event(chrome_writer *writer, const track *line, uint32_t index, int64_t tid)
{
    const host_trace *trace = writer->current->trace;
    span name = event_name(trace, line, index);
    span category = names_get(&trace->names, event_kind_of(trace, line, index)->category);
    int64_t start_ns = in_ns(writer, line->start_ps[index]);
    int64_t end_ns = in_ns(writer, event_end_ps(line, index));
    bool is_async = line->role == TRACK_ASYNC;
    begin_entry(writer,
                is_async                       ? "b"
                : line->role == TRACK_INSTANTS ? "i"
                                               : "X",
                name, line->process, tid);
    category = is_async && category.size == 0 ? names_get(&trace->names, line->name) : category;
    if (category.size > 0) {
        json_write_span(&writer->json, "cat", category);
    }
    write_microseconds(writer, "ts", start_ns);
    if (is_async) {
        json_write_int(&writer->json, "id", ++writer->next_id);
    } else if (line->role != TRACK_INSTANTS) {
        write_microseconds(writer, "dur", end_ns - start_ns);
    }
    args_read(&writer->args, trace, line, index);
    if (writer->args.count > 0) {
        json_begin_object(&writer->json, "args");
        for (size_t i = 0; i < writer->args.count; i++) {
            write_arg(writer, &writer->args.items[i]);
        }
        json_end_object(&writer->json);
    }
    json_end_object(&writer->json);
    if (is_async) {
        begin_entry(writer, "e", name, line->process, tid);
        json_write_span(&writer->json, "cat", category);
        write_microseconds(writer, "ts", end_ns);
        json_write_int(&writer->json, "id", writer->next_id);
        json_end_object(&writer->json);
    }
}

static size_t choose_lane(chrome_writer *writer, const track *line, uint32_t index)
{
    int64_t end_ps = event_end_ps(line, index);
    for (size_t lane = 0; lane < MAX_LANES && track_is_counted(line); lane++) {
        open_ends *open = &writer->lanes[lane];
        while (open->count > 0 && open->items[open->count - 1] <= line->start_ps[index]) {
            open->count--;
        }
        if (open->count == 0 || open->items[open->count - 1] >= end_ps) {
            writer->failed |= !column_push(open, end_ps);
            return lane;
        }
    }
    return 0;
}

static void write_track(chrome_writer *writer, uint32_t index)
{
    const host_trace *trace = writer->current->trace;
    const track *line = &trace->tracks.items[index];
    uint32_t thread = id_map_get(&writer->thread_of_instants, index);
    int64_t first_tid = writer->first_tid + (thread == NO_INDEX ? index : thread);
    int64_t tids[MAX_LANES] = {thread == NO_INDEX && line->role != TRACK_ASYNC ? 0 : first_tid};
    for (size_t lane = 0; lane < MAX_LANES; lane++) {
        writer->lanes[lane].count = 0;
    }
    for (uint32_t i = 0; i < line->count && line->role != TRACK_SAMPLES; i++) {
        if (!export_has_time(writer->current, line->start_ps[i], event_end_ps(line, i))) {
            continue;
        }
        size_t lane = choose_lane(writer, line, i);
        if (tids[lane] == 0) {
            tids[lane] = lane == 0 ? first_tid : writer->next_tid++;
            writer->text.size = 0;
            export_append_track_name(&writer->text, trace, line);
            write_name(writer, "thread_name", line->process, tids[lane]);
        }
        write_event(writer, line, i, tids[lane]);
    }
}

static void write_counter(chrome_writer *writer, const counter *series)
{
    for (size_t i = 0; i < series->samples.count; i++) {
        counter_sample sample = series->samples.items[i];
        if (export_has_time(writer->current, sample.time_ps, sample.time_ps)) {
            begin_entry(writer, "C", names_get(&writer->current->trace->names, series->name),
                        series->process, 0);
            write_microseconds(writer, "ts", in_ns(writer, sample.time_ps));
            json_begin_object(&writer->json, "args");
            json_write_double(&writer->json, "value", sample.value);
            json_end_object(&writer->json);
            json_end_object(&writer->json);
        }
    }
}

static void write_flow_end(chrome_writer *writer, const flow *arrow, bool starts)
{
    const host_trace *trace = writer->current->trace;
    uint32_t index = starts ? arrow->from_track : arrow->to_track;
    span name = arrow->name != 0 ? names_get(&trace->names, arrow->name)
                : track_is_stream(&trace->tracks.items[arrow->to_track]) ? SPAN("ac2g")
                                                                         : SPAN("flow");
    begin_entry(writer, starts ? "s" : "f", name, trace->tracks.items[index].process,
                writer->first_tid + index);
    json_write_span(&writer->json, "cat", name);
    write_microseconds(writer, "ts", in_ns(writer, starts ? arrow->from_ps : arrow->to_ps));
    json_write_int(&writer->json, "id", writer->next_id);
    if (!starts) {
        json_write_text(&writer->json, "bp", "e");
    }
    json_end_object(&writer->json);
}

static void write_flows(chrome_writer *writer)
{
    const export_host *one = writer->current;
    flow_list flows = {0};
    writer->failed |= host_find_flows(one->trace, &flows, NULL) != STEPSCOPE_OK;
    for (size_t i = 0; i < flows.count; i++) {
        const flow *arrow = &flows.items[i];
        if (export_has_time(one, arrow->from_ps, arrow->from_ps) &&
            export_has_time(one, arrow->to_ps, arrow->to_ps) &&
            MIN_OF(arrow->from_ps, arrow->to_ps) + one->shift_ps >= 0) {
            writer->next_id++;
            write_flow_end(writer, arrow, true);
            write_flow_end(writer, arrow, false);
        }
    }
    column_release(&flows);
}

static void write_host(chrome_writer *writer)
{
    const host_trace *trace = writer->current->trace;
    writer->first_tid = writer->next_tid;
    writer->next_tid += (int64_t)trace->tracks.count;
    for (uint32_t i = 0; i < trace->processes.count; i++) {
        writer->text.size = 0;
        buffer_printf(&writer->text, "%s%s%s",
                      writer->job->host_count > 1 ? writer->current->name : "",
                      writer->job->host_count > 1 ? " " : "",
                      names_text(&trace->names, trace->processes.items[i].name));
        write_name(writer, "process_name", i, 0);
    }
    writer->failed |= !host_map_instants(trace, &writer->thread_of_instants);
    for (uint32_t i = 0; i < trace->tracks.count; i++) {
        write_track(writer, i);
    }
    id_map_release(&writer->thread_of_instants);
    for (size_t i = 0; i < trace->counters.count; i++) {
        write_counter(writer, &trace->counters.items[i]);
    }
    write_flows(writer);
}

stepscope_status export_chrome(const export_job *job, stepscope_error *error)
{
    chrome_writer writer = {.stream = {job->descriptor}, .job = job, .first_pid = 1, .next_tid = 1};
    writer.json.out = &writer.stream.pending;
    json_begin_object(&writer.json, NULL);
    json_write_text(&writer.json, "displayTimeUnit", "ns");
    if (job->origin_unix_ns != 0) {
        json_write_int(&writer.json, "baseTimeNanoseconds", job->origin_unix_ns);
    }
    if (job->ops_end_unix_ns != 0) {
        json_write_int(&writer.json, FACT_OPS_END, job->ops_end_unix_ns);
    }
    json_begin_array(&writer.json, "traceEvents");
    for (size_t i = 0; i < job->host_count; i++) {
        const host_trace *trace = job->hosts[i].trace;
        /* PyTorch numbers devices by their pid. */
        if (job->host_count == 1 && trace->sources.count == 1 &&
            trace->sources.items[0].format == &CHROME_READER.source) {
            writer.first_pid = 0;
        }
        writer.current = &job->hosts[i];
        write_host(&writer);
        writer.first_pid += (int64_t)trace->processes.count;
    }
    buffer_append_text(&writer.stream.pending, "\n]}\n");
    bool failed = writer.failed || writer.args.failed || writer.text.failed;
    for (size_t lane = 0; lane < MAX_LANES; lane++) {
        column_release(&writer.lanes[lane]);
    }
    args_release(&writer.args);
    buffer_release(&writer.text);
    return export_stream_finish(&writer.stream, failed, error);
}
