#include "capture/chief_client.h"

#include "base/clock.h"
#include "capture/staging.h"
#include "net/http_client.h"
#include "net/query.h"
#include "wire/json_tree.h"

enum { DOWNLOAD_TIMEOUT_SECONDS = 60 };

static json_t *parse_object(const buffer *text)
{
    json_t *value = json_from_span(buffer_span(text));
    if (!json_is_object(value)) {
        json_decref(value);
        return NULL;
    }
    return value;
}

static stepscope_status get_route(http_get get, const char *route, const char *query, buffer *body,
                                  stepscope_error *error)
{
    buffer target = {0};
    buffer_printf(&target, "%s?%s", route, query);
    get.target = buffer_text(&target);
    int code = 0;
    stepscope_status status =
        target.failed ? error_no_memory(error) : http_client_get(&get, &code, body, error);
    buffer_release(&target);
    TRY(status);
    json_t *reply = parse_object(body);
    if (code != 200 || (get.file == 0 && reply == NULL)) {
        const char *why = json_member_text(reply, "error");
        status = error_set(error, code == 401 ? STEPSCOPE_DENIED : STEPSCOPE_BAD_DATA,
                           "http://%s answered %d: %s", address_format(&get.address).text, code,
                           why[0] != '\0' ? why : "it is not a stepscope chief");
    }
    json_decref(reply);
    return status;
}

stepscope_status chief_get(const capture_target *target, const char *route, const char *query,
                           int timeout_seconds, buffer *reply, stepscope_error *error)
{
    http_get get = {target->chief, NULL, target->token, timeout_seconds};
    return get_route(get, route, query, reply, error);
}

static stepscope_status download(const capture_target *target, const char *caller, const char *name,
                                 const capture_staging *staging, stepscope_error *error)
{
    http_get get = {target->chief, NULL, target->token, DOWNLOAD_TIMEOUT_SECONDS};
    TRY(capture_staging_create_file(staging, name, &get.file, error));
    buffer query = {0};
    buffer refusal = {0};
    query_add(&query, "caller", caller);
    query_add(&query, "file", name);
    stepscope_status status = get_route(get, ROUTE_DOWNLOAD, buffer_text(&query), &refusal, error);
    buffer_release(&query);
    buffer_release(&refusal);
    return capture_staging_close_file(staging, name, get.file, status, error);
}

static stepscope_status fetch(const capture_target *target, const char *caller, buffer *reply,
                              capture_staging *staging, capture_result *result,
                              stepscope_error *error)
{
    json_t *held = parse_object(reply);
    const char *session = json_member_text(held, "session");
    stepscope_status status =
        session[0] == '\0' ? STEPSCOPE_OK : capture_result_read(held, result, error);
    for (size_t i = 0; i < result->workers.count && status == STEPSCOPE_OK; i++) {
        const worker_report *worker = &result->workers.items[i];
        for (worker_file file = 0; file < WORKER_FILE_COUNT && status == STEPSCOPE_OK; file++) {
            if (worker->has_file[file]) {
                status = download(target, caller, worker_file_name(worker->name, file).text,
                                  staging, error);
            }
        }
    }
    if (status == STEPSCOPE_OK && session[0] != '\0') {
        capture_staging_commit(staging, result);
    } else if (status != STEPSCOPE_OK) {
        error_write_prefix(error, "the chief keeps the capture in %s, but it was not fetched",
                           json_member_text(held, "path"));
    }
    if (result->folder != NULL) {
        buffer query = {0};
        query_add(&query, "caller", caller);
        query_add(&query, "done", "true");
        reply->size = 0;
        (void)chief_get(target, ROUTE_DOWNLOAD, buffer_text(&query), 10, reply, NULL);
        buffer_release(&query);
    }
    json_decref(held);
    return status;
}

stepscope_status chief_capture(const capture_target *target, const capture_request *request,
                               const char *caller, const char *logdir, buffer *reply,
                               stepscope_error *error)
{
    capture_staging staging = {0};
    if (logdir != NULL) {
        TRY(capture_staging_open(&staging, logdir, error));
    }
    buffer query = {0};
    capture_request_format(request, &query);
    query_add(&query, "caller", caller);
    query_add(&query, "hold", logdir != NULL ? "true" : "");
    int timeout =
        (int)(capture_request_timeout_ns(request) / NS_PER_SECOND * (request->retries + 1));
    stepscope_status status =
        chief_get(target, ROUTE_CAPTURE, buffer_text(&query), timeout, reply, error);
    capture_result result = {.request = *request};
    if (status == STEPSCOPE_OK && logdir != NULL) {
        status = fetch(target, caller, reply, &staging, &result, error);
    }
    if (result.folder != NULL || result.failure.status != STEPSCOPE_OK) {
        reply->size = 0;
        capture_result_publish(&result, logdir, reply);
    }
    capture_result_release(&result);
    capture_staging_release(&staging);
    buffer_release(&query);
    return status;
}
