#include "capture/profiler_messages.h"

#include "base/text.h"
#include "net/query.h"
#include "wire/proto_writer.h"

enum {
    REQUEST_DURATION_MS = 1,
    REQUEST_TOOLS = 3,
    REQUEST_OPTIONS = 4,
    REQUEST_REPOSITORY_ROOT = 5,
    REQUEST_SESSION_ID = 6,
    REQUEST_HOST_NAME = 7,
    REQUEST_EMIT_XSPACE = 9,
};

enum {
    OPTION_DATASET_OPS = 1,
    OPTION_HOST_LEVEL = 2,
    OPTION_DEVICE_LEVEL = 3,
    OPTION_PYTHON_LEVEL = 4,
    OPTION_VERSION = 5,
    OPTION_HLO_PROTO = 7,
    OPTION_START_NS = 8,
    OPTION_DURATION_MS = 9,
    OPTION_COUNT,
};

enum { REPLY_TOOL_DATA = 6, REPLY_EMPTY_TRACE = 7, REPLY_XSPACE_FIELD = 8 };
enum { TOOL_NAME = 1, TOOL_DATA = 2 };
enum { OUR_FIELD = 1000, MAX_WORKERS_IN_REPLY = 4096 };

void profile_call_encode(const profile_call *call, const char *repository_root,
                         const char *host_name, buffer *out)
{
    const capture_request *request = &call->request;
    /* A stock server knows neither steps nor the past, and must not record for minutes instead. */
    uint64_t duration_ms = request->steps > 0 || request->last_ms > 0 ? 1000 : request->duration_ms;
    proto_write_varint(out, REQUEST_DURATION_MS, duration_ms);
    proto_write_string(out, REQUEST_TOOLS, span_of(WORKER_FILE_SUFFIXES[WORKER_XSPACE]));
    size_t options = proto_begin(out, REQUEST_OPTIONS);
    proto_write_varint(out, OPTION_DATASET_OPS, true);
    proto_write_varint(out, OPTION_HOST_LEVEL, request->host_tracer_level);
    proto_write_varint(out, OPTION_DEVICE_LEVEL, request->device_tracer_level);
    proto_write_varint(out, OPTION_PYTHON_LEVEL, request->python_tracer_level);
    proto_write_varint(out, OPTION_VERSION, 1);
    proto_write_varint(out, OPTION_HLO_PROTO, true);
    proto_write_varint(out, OPTION_START_NS, call->start_unix_ns);
    proto_write_varint(out, OPTION_DURATION_MS, duration_ms);
    advanced_options_encode(&request->advanced, out);
    proto_end(out, options);
    proto_write_string(out, REQUEST_REPOSITORY_ROOT, span_of(repository_root));
    proto_write_string(out, REQUEST_SESSION_ID, span_of(call->session_id));
    proto_write_string(out, REQUEST_HOST_NAME, span_of(host_name));
    proto_write_varint(out, REQUEST_EMIT_XSPACE, true);

    size_t ours = proto_begin(out, OUR_FIELD);
    buffer query = {0};
    capture_request_format(request, &query);
    query_add_int(&query, "sent_unix_ns", call->sent_unix_ns);
    buffer_append(out, query.data, query.size);
    out->failed |= query.failed;
    buffer_release(&query);
    proto_end(out, ours);
}

static stepscope_status decode_options(proto_reader in, profile_call *out, stepscope_error *error)
{
    int64_t options[OPTION_COUNT] = {0};
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number < OPTION_COUNT && field.type == PROTO_VARINT) {
            options[field.number] = (int64_t)MIN_OF(field.value, (uint64_t)INT64_MAX);
        }
    }
    if (options[OPTION_DURATION_MS] > 0) {
        out->request.duration_ms = options[OPTION_DURATION_MS];
    }
    /* In version 0 an unset level cannot be told from level 0, so the defaults hold. */
    if (options[OPTION_VERSION] > 0) {
        out->request.host_tracer_level = MIN_OF(options[OPTION_HOST_LEVEL], 3);
        out->request.device_tracer_level = MIN_OF(options[OPTION_DEVICE_LEVEL], 3);
        out->request.python_tracer_level = MIN_OF(options[OPTION_PYTHON_LEVEL], 1);
    }
    out->start_unix_ns = options[OPTION_START_NS];
    return proto_status(&in, error);
}

stepscope_status profile_call_decode(span message, profile_call *out, stepscope_error *error)
{
    *out = (profile_call){.request = capture_request_defaults()};
    out->request.duration_ms = 0;
    span ours = {0};
    proto_reader in = proto_reader_of(message);
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == REQUEST_DURATION_MS && out->request.duration_ms == 0) {
            out->request.duration_ms = (int64_t)MIN_OF(field.value, (uint64_t)INT64_MAX);
        } else if (field.number == REQUEST_OPTIONS) {
            TRY(decode_options(proto_enter(&in, &field), out, error));
            TRY(advanced_options_decode(field.bytes, &out->request.advanced, error));
        } else if (field.number == REQUEST_SESSION_ID) {
            text_copy(out->session_id, sizeof out->session_id, field.bytes);
        } else if (field.number == REQUEST_EMIT_XSPACE) {
            out->wants_xspace = field.value != 0;
        } else if (field.number == OUR_FIELD) {
            ours = field.bytes;
        }
    }
    TRY(proto_status(&in, error));
    if (ours.size == 0) {
        return capture_request_check(&out->request, error);
    }
    out->wants_xspace = false;
    out->sent_unix_ns = MAX_OF(query_get_int(ours, "sent_unix_ns"), 0);
    return capture_request_parse(ours, &out->request, error);
}

void profile_reply_add_worker(buffer *reply, const worker_report *worker)
{
    buffer facts = {0};
    query_add(&facts, "name", worker->name);
    query_add(&facts, "status", worker_status_name(worker->status));
    query_add(&facts, "message", worker->message);
    query_add_int(&facts, "events", worker->events);
    query_add_int(&facts, "steps", worker->steps);
    query_add_int(&facts, "lost_events", worker->lost_events);
    query_add_int(&facts, "window_ms", worker->window_ms);
    query_add_int(&facts, "detail_ms", worker->detail_ms);
    query_add_int(&facts, "ops_lost", worker->has_lost_ops);
    query_add_int(&facts, "ops_end_unix_ns", worker->ops_end_unix_ns);
    query_add_int(&facts, "ops_steps", worker->ops_steps);
    failure_add_to_query(&worker->failure, &facts);
    proto_write_bytes(reply, OUR_FIELD, buffer_span(&facts));
    reply->failed |= facts.failed;
    buffer_release(&facts);
}

reply_file profile_reply_begin_file(spool *reply, reply_form form, const char *worker,
                                    worker_file file)
{
    if (form == REPLY_XSPACE && file == WORKER_XSPACE) {
        return (reply_file){.data = spool_begin(reply, REPLY_XSPACE_FIELD)};
    }
    /* The stock client saves each as <address>.<name>. */
    file_name full_name = worker_file_name(worker, file);
    const char *name = form == REPLY_MANY_WORKERS ? full_name.text : WORKER_FILE_SUFFIXES[file];
    reply_file marks = {.outer = spool_begin(reply, REPLY_TOOL_DATA)};
    proto_write_string(&reply->tail, TOOL_NAME, span_of(name));
    marks.data = spool_begin(reply, TOOL_DATA);
    return marks;
}

void profile_reply_end_file(spool *reply, reply_file marks)
{
    spool_end(reply, marks.data);
    if (marks.outer != 0) {
        spool_end(reply, marks.outer);
    }
}

void profile_reply_end(buffer *reply, bool is_empty)
{
    proto_write_varint(reply, REPLY_EMPTY_TRACE, is_empty);
}

static worker_report decode_facts(span facts)
{
    worker_report worker = {.has_counts = true,
                            .events = query_get_int(facts, "events"),
                            .steps = query_get_int(facts, "steps"),
                            .lost_events = query_get_int(facts, "lost_events"),
                            .window_ms = query_get_int(facts, "window_ms"),
                            .detail_ms = query_get_int(facts, "detail_ms"),
                            .has_lost_ops = query_get_int(facts, "ops_lost") != 0,
                            .ops_end_unix_ns = query_get_int(facts, "ops_end_unix_ns"),
                            .ops_steps = query_get_int(facts, "ops_steps"),
                            .failure = failure_from_query(facts)};
    char status[32];
    query_get_text(facts, "name", worker.name, sizeof worker.name);
    query_get_text(facts, "message", worker.message, sizeof worker.message);
    query_get_text(facts, "status", status, sizeof status);
    worker.status = worker_status_named(status);
    return worker;
}

/* Only the suffix of the name is believed. */
static stepscope_status decode_tool_data(proto_reader in, reply_worker *worker,
                                         stepscope_error *error)
{
    span name = {0};
    span data = {0};
    for (proto_field field; proto_next(&in, &field);) {
        name = field.number == TOOL_NAME ? field.bytes : name;
        data = field.number == TOOL_DATA ? field.bytes : data;
    }
    for (size_t file = 0; file < WORKER_FILE_COUNT; file++) {
        if (span_ends_with(name, WORKER_FILE_SUFFIXES[file])) {
            worker->files[file] = data;
        }
    }
    return proto_status(&in, error);
}

/* Leaves `worker` zeroed, for the next. */
static stepscope_status add_worker(reply_workers *workers, reply_worker *worker,
                                   stepscope_error *error)
{
    if (workers->count == MAX_WORKERS_IN_REPLY) {
        return error_set(error, STEPSCOPE_TOO_LARGE, "over %d workers on one node",
                         MAX_WORKERS_IN_REPLY);
    }
    if (!array_push(workers, *worker)) {
        return error_no_memory(error);
    }
    *worker = (reply_worker){0};
    return STEPSCOPE_OK;
}

stepscope_status profile_reply_decode(span reply, const char *node_name, reply_workers *out,
                                      stepscope_error *error)
{
    reply_worker current = {0};
    proto_reader in = proto_reader_of(reply);
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == OUR_FIELD) {
            current.report = decode_facts(field.bytes);
            TRY(add_worker(out, &current, error));
        } else if (field.number == REPLY_TOOL_DATA) {
            TRY(decode_tool_data(proto_enter(&in, &field), &current, error));
        } else if (field.number == REPLY_XSPACE_FIELD) {
            current.files[WORKER_XSPACE] = field.bytes;
        } else if (field.number == REPLY_EMPTY_TRACE && field.value != 0) {
            worker_report_set(&current.report, WORKER_EMPTY, "nothing ran during the capture");
        }
    }
    TRY(proto_status(&in, error));
    text_copy(current.report.name, sizeof current.report.name, span_of(node_name));
    return out->count == 0 && node_name != NULL ? add_worker(out, &current, error) : STEPSCOPE_OK;
}
