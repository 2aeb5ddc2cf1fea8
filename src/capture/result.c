#include "capture/result.h"

#include "base/text.h"
#include "store/publish.h"
#include "wire/json_writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *const WORKER_FILE_SUFFIXES[WORKER_FILE_COUNT] = {"xplane.pb", "pt.trace.json",
                                                             "pt.trace.json.gz", "stacks.txt"};

const char *worker_status_name(worker_status status)
{
    static const char *const NAMES[WORKER_STATUS_COUNT] = {
        "ok", "empty", "busy", "unreachable", "timed_out", "denied", "failed"};
    return NAMES[status];
}

worker_status worker_status_named(const char *name)
{
    worker_status status = WORKER_OK;
    while (status < WORKER_FAILED && strcmp(name, worker_status_name(status)) != 0) {
        status++;
    }
    return status;
}

file_name worker_file_name(const char *worker, worker_file file)
{
    file_name name;
    snprintf(name.text, sizeof name.text, "%s.%s", worker, WORKER_FILE_SUFFIXES[file]);
    return name;
}

void worker_report_set(worker_report *worker, worker_status status, const char *format, ...)
{
    worker->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(worker->message, sizeof worker->message, format, arguments);
    va_end(arguments);
}

static int compare_workers(const void *left, const void *right)
{
    return strverscmp(((const worker_report *)left)->name, ((const worker_report *)right)->name);
}

void capture_result_conclude(capture_result *result)
{
    worker_reports *workers = &result->workers;
    if (workers->count > 0) {
        qsort(workers->items, workers->count, sizeof *workers->items, compare_workers);
    }
    const worker_report *first_fault = NULL;
    for (size_t i = 0; i < workers->count; i++) {
        const worker_report *each = &workers->items[i];
        if (each->status == WORKER_OK) {
            return;
        }
        first_fault = first_fault == NULL && each->status != WORKER_EMPTY ? each : first_fault;
    }
    if (first_fault == NULL) {
        error_write(&result->failure, STEPSCOPE_NOT_FOUND, "empty trace result.");
    } else {
        error_write(&result->failure,
                    first_fault->status == WORKER_BUSY ? STEPSCOPE_BUSY : STEPSCOPE_UNAVAILABLE,
                    "no worker gave data; %s: %s", first_fault->name, first_fault->message);
    }
}

static int compare_name_to_worker(const void *name, const void *worker)
{
    return strverscmp(name, ((const worker_report *)worker)->name);
}

/* The first `sorted_count` workers are in order. */
static bool report_if_absent(worker_reports *workers, size_t sorted_count, span name,
                             const char *why)
{
    worker_report absent = {0};
    text_copy(absent.name, sizeof absent.name, name);
    worker_report_set(&absent, WORKER_UNREACHABLE, "%s", why);
    return (sorted_count > 0 && bsearch(absent.name, workers->items, sorted_count,
                                        sizeof *workers->items, compare_name_to_worker) != NULL) ||
           array_push(workers, absent);
}

bool capture_result_add_absentees(capture_result *result, int world_size)
{
    worker_reports *workers = &result->workers;
    size_t sorted_count = workers->count;
    span chosen = span_of(result->request.workers);
    bool has_room = true;
    for (int rank = 0; chosen.size == 0 && rank < world_size; rank++) {
        char name[CLUSTER_NAME_CAPACITY];
        snprintf(name, sizeof name, "worker%d", rank);
        has_room &= report_if_absent(workers, sorted_count, span_of(name),
                                     "no agent that answered has this worker");
    }
    while (chosen.size > 0) {
        has_room &= report_if_absent(workers, sorted_count, span_take_until(&chosen, ','),
                                     "no agent that answered has a worker of this name");
    }
    return has_room;
}

/* A peer that is missed, and whose own end nobody saw, can only be the worker that is absent. */
static void blame_the_absent(capture_result *result)
{
    const worker_report *absent = NULL;
    size_t count = 0;
    for (size_t i = 0; i < result->workers.count; i++) {
        const worker_report *each = &result->workers.items[i];
        bool is_absent = each->status == WORKER_UNREACHABLE || each->status == WORKER_TIMED_OUT;
        absent = is_absent ? each : absent;
        count += is_absent;
    }
    if (count != 1) {
        return;
    }
    capture_request *request = &result->request;
    char missed[sizeof request->reason];
    text_copy(missed, sizeof missed, span_of(request->reason));
    snprintf(request->reason, sizeof request->reason, "%s has gone, and %s", absent->name, missed);
    text_copy(request->trigger_worker, sizeof request->trigger_worker, span_of(absent->name));
    request->failure.where = (failure_site){0};
}

void capture_result_name_first_failure(capture_result *result)
{
    const worker_reports *workers = &result->workers;
    capture_request *request = &result->request;
    worker_failure *failures =
        request->trigger == TRIGGER_DEATH ? calloc(workers->count + 1, sizeof *failures) : NULL;
    if (failures == NULL) {
        return;
    }
    for (size_t i = 0; i < workers->count; i++) {
        failures[i] = workers->items[i].failure;
        failures[i].unix_ns -= workers->items[i].clock_offset_ns;
    }
    size_t first = failure_find_first(failures, workers->count);
    if (first < workers->count) {
        const char *name = workers->items[first].name;
        request->failure = failures[first];
        text_copy(request->trigger_worker, sizeof request->trigger_worker, span_of(name));
        failure_describe(&request->failure, name, request->reason, sizeof request->reason);
    }
    if (request->failure.kind == FAILURE_LOST_PEER) {
        blame_the_absent(result);
    }
    free(failures);
}

static void write_worker(json_writer *json, const worker_report *worker)
{
    json_begin_object(json, NULL);
    json_write_text(json, "name", worker->name);
    json_write_text(json, "address", worker->address.text);
    json_write_text(json, "status", worker_status_name(worker->status));
    json_write_text(json, "message", worker->message);
    json_begin_array(json, "files");
    for (worker_file file = 0; file < WORKER_FILE_COUNT; file++) {
        if (worker->has_file[file]) {
            json_write_text(json, NULL, worker_file_name(worker->name, file).text);
        }
    }
    json_end_array(json);
    if (worker->has_counts) {
        json_write_int(json, "clock_offset_ns", worker->clock_offset_ns);
        json_write_int(json, "events", worker->events);
        json_write_int(json, "steps", worker->steps);
        json_write_int(json, "lost_events", worker->lost_events);
        json_write_int(json, "window_ms", worker->window_ms);
        json_write_int(json, "detail_ms", worker->detail_ms);
        json_write_bool(json, "ops_lost", worker->has_lost_ops);
    }
    if (worker->ops_end_unix_ns != 0) {
        json_write_int(json, "ops_end_unix_ns", worker->ops_end_unix_ns);
        json_write_int(json, "ops_steps", worker->ops_steps);
    }
    if (worker->failure.kind != FAILURE_NONE) {
        json_write_text(json, "ending", worker->failure.text);
    }
    json_end_object(json);
}

static void write_facts(json_writer *json, const capture_result *result)
{
    const capture_request *request = &result->request;
    int64_t longest_ms = 0;
    json_begin_array(json, "workers");
    for (size_t i = 0; i < result->workers.count; i++) {
        write_worker(json, &result->workers.items[i]);
        longest_ms = MAX_OF(longest_ms, result->workers.items[i].window_ms);
    }
    json_end_array(json);
    if (result->session[0] == '\0') {
        return;
    }
    json_write_text(json, "session", result->session);
    if (request->name[0] != '\0') {
        json_write_text(json, "name", request->name);
    }
    json_write_int(json, "start_unix_ns", result->start_unix_ns);
    json_write_int(json, "duration_ms", longest_ms > 0 ? longest_ms : request->duration_ms);
    if (request->last_ms > 0) {
        json_write_int(json, "last_ms", request->last_ms);
    }
    json_begin_object(json, "trigger");
    json_write_text(json, "kind", trigger_kind_name(request->trigger));
    json_write_text(json, "reason", request->reason);
    json_write_text(json, "worker", request->trigger_worker);
    if (request->trigger == TRIGGER_DEATH && request->failure.where.line != 0) {
        json_begin_object(json, "where");
        json_write_text(json, "function", request->failure.where.function);
        json_write_text(json, "file", request->failure.where.file);
        json_write_int(json, "line", request->failure.where.line);
        json_end_object(json);
    }
    json_end_object(json);
}

void capture_result_write_manifest(const capture_result *result, buffer *out)
{
    json_writer json = {out};
    json_begin_object(&json, NULL);
    json_write_int(&json, "format_version", CAPTURE_FORMAT_VERSION);
    json_write_text(&json, "stepscope_version", STEPSCOPE_VERSION);
    write_facts(&json, result);
    json_end_object(&json);
    buffer_append_char(out, '\n');
}

void capture_result_write_reply(const capture_result *result, upload_state upload,
                                const char *upload_message, buffer *out)
{
    static const char *const UPLOAD_NAMES[] = {NULL, "done", "pending", "failed"};
    json_writer json = {out};
    json_begin_object(&json, NULL);
    if (result->folder == NULL) {
        json_write_text(&json, "error", result->failure.message);
    } else {
        bool is_partial = false;
        for (size_t i = 0; i < result->workers.count; i++) {
            is_partial = is_partial || result->workers.items[i].status > WORKER_EMPTY;
        }
        json_write_text(&json, "result", "Capture profile successfully. Please refresh.");
        json_write_text(&json, "path", result->folder);
        json_write_bool(&json, "partial", is_partial);
    }
    write_facts(&json, result);
    if (upload != UPLOAD_NONE) {
        json_begin_object(&json, "upload");
        json_write_text(&json, "status", UPLOAD_NAMES[upload]);
        json_write_text(&json, "message", upload_message);
        json_end_object(&json);
    }
    json_end_object(&json);
}

void capture_result_rename(capture_result *result, const char *session)
{
    size_t size = strlen(result->session);
    if (result->folder != NULL && strlen(session) == size &&
        span_ends_with(span_of(result->folder), result->session)) {
        memcpy(result->folder + strlen(result->folder) - size, session, size + 1);
        memcpy(result->session, session, size + 1);
    }
}

void capture_result_publish(capture_result *result, const char *logdir, buffer *reply)
{
    upload_state upload = UPLOAD_NONE;
    stepscope_error error = {0};
    if (result->folder != NULL && publish_is_needed(logdir)) {
        upload = publish_pending(logdir, &error) == STEPSCOPE_OK ? UPLOAD_DONE : UPLOAD_FAILED;
        char session[SESSION_NAME_CAPACITY];
        memcpy(session, result->session, sizeof session);
        publish_follow_move(logdir, session);
        capture_result_rename(result, session);
    }
    capture_result_write_reply(result, upload, upload == UPLOAD_FAILED ? error.message : "", reply);
}

static worker_report read_worker(const json_t *given)
{
    worker_report worker = {.has_counts = json_object_get(given, "events") != NULL,
                            .clock_offset_ns = json_member_int(given, "clock_offset_ns"),
                            .events = json_member_int(given, "events"),
                            .steps = json_member_int(given, "steps"),
                            .lost_events = json_member_int(given, "lost_events"),
                            .window_ms = json_member_int(given, "window_ms"),
                            .detail_ms = json_member_int(given, "detail_ms"),
                            .has_lost_ops = json_is_true(json_object_get(given, "ops_lost")),
                            .ops_end_unix_ns = json_member_int(given, "ops_end_unix_ns"),
                            .ops_steps = json_member_int(given, "ops_steps")};
    text_copy(worker.name, sizeof worker.name, span_of(json_member_text(given, "name")));
    text_copy(worker.address.text, sizeof worker.address.text,
              span_of(json_member_text(given, "address")));
    worker_report_set(&worker, worker_status_named(json_member_text(given, "status")), "%s",
                      json_member_text(given, "message"));
    const json_t *files = json_object_get(given, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        span name = span_of(json_string_value(json_array_get(files, i)));
        for (worker_file file = 0; file < WORKER_FILE_COUNT; file++) {
            worker.has_file[file] |= span_is(name, worker_file_name(worker.name, file).text);
        }
    }
    return worker;
}

stepscope_status capture_result_read(const json_t *reply, capture_result *out,
                                     stepscope_error *error)
{
    out->start_unix_ns = MAX_OF(json_member_int(reply, "start_unix_ns"), 0);
    const json_t *workers = json_object_get(reply, "workers");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        if (!array_push(&out->workers, read_worker(json_array_get(workers, i)))) {
            return error_no_memory(error);
        }
    }
    return STEPSCOPE_OK;
}

void capture_result_release(capture_result *result)
{
    free(result->workers.items);
    free(result->folder);
    result->workers = (worker_reports){0};
    result->folder = NULL;
}
