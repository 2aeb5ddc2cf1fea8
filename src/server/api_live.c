/* The routes that watch and capture a running job. */
#include "base/text.h"
#include "capture/client.h"
#include "server/call.h"

#include <limits.h>
#include <stdlib.h>

typedef struct live_job {
    local_jobs local;
    const local_job *chosen; /* NULL if it is not on this machine, or there is none. */
    capture_target target;
    bool has_target;
} live_job;

/* Appends the path in a form that can be compared, ending in a slash. A logdir need not exist
 * before its first capture, so only the part of it that does is resolved. */
static void append_canonical(buffer *out, span path)
{
    char part[PATH_MAX];
    char resolved[PATH_MAX];
    size_t known = store_is_remote(path.data) ? 0 : path.size + 1;
    for (; known > 0; known--) {
        size_t size = known - 1;
        text_copy(part, sizeof part,
                  size == 0 ? span_of(path.data[0] == '/' ? "/" : ".") : (span){path.data, size});
        if ((size == 0 || size == path.size || path.data[size] == '/') &&
            realpath(part, resolved) != NULL) {
            buffer_printf(out, "%s/", strcmp(resolved, "/") == 0 ? "" : resolved);
            path = (span){path.data + size, path.size - size};
            break;
        }
    }
    while (path.size > 0) {
        span name = span_take_until(&path, '/');
        if (name.size > 0 && !span_is(name, ".")) {
            buffer_printf(out, "%.*s/", SPAN_PRINT(name));
        }
    }
}

/* Whether captures that go to `logdir` show up in the served one. */
static bool is_served(const dashboard *owner, const char *logdir)
{
    buffer served = {0};
    buffer other = {0};
    append_canonical(&served, span_of(owner->options.logdir));
    append_canonical(&other, span_of(logdir));
    bool is_inside = span_starts_with(buffer_span(&other), buffer_text(&served)) &&
                     !served.failed && !other.failed;
    buffer_release(&served);
    buffer_release(&other);
    return is_inside;
}

static const local_job *choose_local(const dashboard *owner, const local_jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        if (is_served(owner, jobs->items[i].logdir)) {
            return &jobs->items[i];
        }
    }
    return jobs->count == 1 ? &jobs->items[0] : NULL;
}

/* Release `out` in either case. */
static stepscope_status find_job(api_call *call, const char *address, live_job *out,
                                 stepscope_error *error)
{
    *out = (live_job){0};
    TRY(local_jobs_find(&out->local, error));
    if (address == NULL) {
        out->chosen = choose_local(call->owner, &out->local);
        out->target.chief = out->chosen == NULL ? (net_address){0} : out->chosen->chief;
        out->target.token = text_from_environment("STEPSCOPE_TOKEN");
        out->has_target = out->chosen != NULL;
        return STEPSCOPE_OK;
    }
    TRY(capture_target_resolve(address, &out->target, error));
    out->has_target = true;
    for (size_t i = 0; i < out->local.count; i++) {
        if (address_equal(&out->local.items[i].chief, &out->target.chief)) {
            out->chosen = &out->local.items[i];
        }
    }
    /* Otherwise anyone who can reach the page could have the token sent to them. */
    if (out->chosen == NULL && !call->has_token) {
        out->target.token = NULL;
    }
    return STEPSCOPE_OK;
}

static void live_job_release(live_job *job)
{
    free(job->local.items);
    capture_target_release(&job->target);
}

static void write_local_jobs(json_writer *json, const live_job *job)
{
    json_begin_array(json, "jobs");
    for (size_t i = 0; i < job->local.count; i++) {
        const local_job *each = &job->local.items[i];
        json_begin_object(json, NULL);
        json_write_text(json, "chief", address_format(&each->chief).text);
        json_write_text(json, "logdir", each->logdir);
        json_write_bool(json, "chosen", each == job->chosen);
        json_end_object(json);
    }
    json_end_array(json);
}

/* A job that does not answer is part of the reply: jobs end all the time. */
stepscope_status api_live(api_call *call, stepscope_error *error)
{
    live_job job;
    stepscope_status status = find_job(call, call_text(call, "address"), &job, error);
    buffer reply = {0};
    stepscope_error trouble = {0};
    json_begin_object(&call->json, NULL);
    write_local_jobs(&call->json, &job);
    if (status == STEPSCOPE_OK && job.has_target) {
        if (client_status(&job.target, &reply, &trouble) == STEPSCOPE_OK) {
            json_write_raw(&call->json, "status", buffer_span(&reply));
        } else {
            json_write_text(&call->json, "trouble", trouble.message);
        }
    }
    json_end_object(&call->json);
    buffer_release(&reply);
    live_job_release(&job);
    return status;
}

static stepscope_status capture_job(api_call *call, const live_job *job, stepscope_error *error)
{
    dashboard *owner = call->owner;
    capture_request request;
    TRY(capture_request_parse(call->query, &request, error));
    if (owner->runs.is_one_file) {
        return error_set(
            error, STEPSCOPE_BAD_ARGUMENT,
            "one file is being served, so a capture has nowhere to go; serve a logdir");
    }
    if (!job->has_target) {
        return error_set(error, STEPSCOPE_NOT_FOUND,
                         "%s on this machine; give the address of the one to capture",
                         job->local.count == 0 ? "no job is running" : "several jobs are running");
    }
    bool saves_here = job->chosen != NULL && is_served(owner, job->chosen->logdir);
    const char *logdir = saves_here ? NULL : owner->options.logdir;
    if (request.last_ms > 0) {
        atomic_bool never_stops = false;
        return client_capture(&job->target, &request, logdir, &never_stops, &call->body, error);
    }
    if (atomic_exchange(&owner->is_capturing, true)) {
        return error_set(error, STEPSCOPE_BUSY, "a capture is under way");
    }
    owner->stops_capture = false;
    stepscope_status status =
        client_capture(&job->target, &request, logdir, &owner->stops_capture, &call->body, error);
    owner->is_capturing = false;
    return status;
}

/* As on the chief's route, a capture that fails is a reply with an "error". */
static stepscope_status capture_at(api_call *call, const char *parameter, stepscope_error *error)
{
    live_job job;
    stepscope_error trouble = {0};
    capture_request request;
    bool is_read = capture_request_parse(call->query, &request, NULL) == STEPSCOPE_OK;
    int64_t number = capture_log_begin(&call->owner->captures, is_read ? &request : NULL);
    if (find_job(call, call_text(call, parameter), &job, &trouble) != STEPSCOPE_OK ||
        capture_job(call, &job, &trouble) != STEPSCOPE_OK) {
        call->body.size = 0;
        json_begin_object(&call->json, NULL);
        json_write_text(&call->json, "error", trouble.message);
        json_end_object(&call->json);
    }
    live_job_release(&job);
    capture_log_end(&call->owner->captures, number,
                    call->body.failed ? SPAN("") : buffer_span(&call->body));
    return buffer_status(&call->body, error);
}

stepscope_status api_captures(api_call *call, stepscope_error *error)
{
    json_begin_object(&call->json, NULL);
    capture_log_write(&call->owner->captures, &call->json);
    json_end_object(&call->json);
    return buffer_status(&call->body, error);
}

stepscope_status api_capture(api_call *call, stepscope_error *error)
{
    return capture_at(call, "address", error);
}

stepscope_status tensorboard_capture(api_call *call, stepscope_error *error)
{
    if (span_is(span_of(call_text(call, "is_tpu_name")), "true")) {
        json_begin_object(&call->json, NULL);
        json_write_text(&call->json, "error",
                        "TPU names are not looked up; give the workers' addresses, host:8466");
        json_end_object(&call->json);
        return STEPSCOPE_OK;
    }
    return capture_at(call, "service_addr", error);
}

stepscope_status api_stop_capture(api_call *call, stepscope_error *error)
{
    call->owner->stops_capture = true;
    json_begin_object(&call->json, NULL);
    json_write_bool(&call->json, "stopping", call->owner->is_capturing);
    json_end_object(&call->json);
    return buffer_status(&call->body, error);
}
