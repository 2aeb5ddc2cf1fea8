#include "cloud/vertex.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "cloud/backoff.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define LOWER_CASE_ID "abcdefghijklmnopqrstuvwxyz0123456789-"
#define REQUEST_LABEL "stepscope-request"

span vertex_name_part(const char *name, size_t index)
{
    span rest = span_of(name);
    for (; index > 0; index--) {
        (void)span_take_until(&rest, '/');
    }
    return span_take_until(&rest, '/');
}

/* The region becomes part of a host name, and a token goes there. */
static stepscope_status check_name(const char *name, stepscope_error *error)
{
    span region = vertex_name_part(name, VERTEX_PART_REGION);
    if (!span_is(vertex_name_part(name, 0), "projects") ||
        !span_is(vertex_name_part(name, 2), "locations") || region.size == 0 ||
        strspn(region.data, LOWER_CASE_ID) < region.size || strstr(name, "/.") != NULL ||
        strstr(name, "//") != NULL || span_ends_with(span_of(name), "/") ||
        name[strspn(name, LOWER_CASE_ID "ABCDEFGHIJKLMNOPQRSTUVWXYZ_.:/")] != '\0') {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "'%s' is not a name of the form projects/PROJECT/locations/REGION/...",
                         name);
    }
    return STEPSCOPE_OK;
}

stepscope_status vertex_name_format(vertex_name *out, stepscope_error *error, const char *format,
                                    ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(out->text, sizeof out->text, format, arguments);
    va_end(arguments);
    if (size < 0 || (size_t)size >= sizeof out->text) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "the name '%.60s...' is too long",
                         out->text);
    }
    return check_name(out->text, error);
}

void vertex_append_endpoint(buffer *out, span region)
{
    span chosen = transfer_endpoint("STEPSCOPE_VERTEX_ENDPOINT");
    span host = transfer_endpoint("AIP_TENSORBOARD_API_URI");
    host = host.size > 0 ? host : SPAN("aiplatform.googleapis.com");
    bool is_multi_region = span_is(region, "us") || span_is(region, "eu");
    if (chosen.size > 0) {
        buffer_append(out, chosen.data, chosen.size);
    } else if (span_contains(host, ".rep.") || span_is(region, "global")) {
        buffer_printf(out, "https://%.*s", SPAN_PRINT(host));
    } else if (is_multi_region) {
        span service = span_take_until(&host, '.');
        buffer_printf(out, "https://%.*s.%.*s.rep.%.*s", SPAN_PRINT(service), SPAN_PRINT(region),
                      SPAN_PRINT(host));
    } else {
        buffer_printf(out, "https://%.*s-%.*s", SPAN_PRINT(region), SPAN_PRINT(host));
    }
}

static api_request request_for(const char *method, const char *name, const char *suffix)
{
    api_request request = {
        .method = method, .headers = {API_JSON_HEADER}, .role = "roles/aiplatform.user"};
    vertex_append_endpoint(&request.url, vertex_name_part(name, VERTEX_PART_REGION));
    buffer_printf(&request.url, "/v1/%s%s", name, suffix);
    return request;
}

static stepscope_status send_json(api_request *request, const json_t *body, transfer_reply *reply,
                                  stepscope_error *error)
{
    char *text = body == NULL ? NULL : json_to_text(body, JSON_COMPACT);
    request->url.failed |= body != NULL && text == NULL;
    request->body = text == NULL ? SPAN("{}") : span_of(text);
    stepscope_status status = api_call(request, reply, error);
    free(text);
    return status;
}

stepscope_status vertex_call(const char *method, const char *name, const char *suffix,
                             const json_t *body, json_t **out, stepscope_error *error)
{
    TRY(check_name(name, error));
    transfer_reply reply = {0};
    api_request request = request_for(method, name, suffix);
    stepscope_status status = send_json(&request, body, &reply, error);
    if (status == STEPSCOPE_OK && out != NULL) {
        status = api_parse_reply(&reply, out, error);
    }
    transfer_reply_release(&reply);
    return status == STEPSCOPE_OK ? status : error_prefix(error, status, "%s", name);
}

stepscope_status vertex_list(const char *parent, const char *collection, const char *key,
                             const char *filter, json_t **out, stepscope_error *error)
{
    TRY(check_name(parent, error));
    api_request request = request_for("GET", parent, "/");
    buffer_printf(&request.url, "%s?pageSize=100", collection);
    if (filter != NULL) {
        buffer_append_text(&request.url, "&filter=");
        text_append_url_encoded(&request.url, span_of(filter));
    }
    stepscope_status status = api_list(&request, key, 0, out, error);
    return status == STEPSCOPE_OK ? status
                                  : error_prefix(error, status, "%s/%s", parent, collection);
}

void vertex_pause(int64_t *pause_ns)
{
    int64_t first_ns = backoff_first_delay_ns();
    *pause_ns = MIN_OF(*pause_ns + first_ns, 5 * first_ns);
    clock_sleep_ns(*pause_ns);
}

/* Takes over `operation`. `out` may be NULL. */
static stepscope_status await_operation(json_t *operation, json_t **out, stepscope_error *error)
{
    stepscope_status status = STEPSCOPE_OK;
    int64_t pause_ns = 0;
    while (status == STEPSCOPE_OK && !json_is_true(json_object_get(operation, "done"))) {
        vertex_pause(&pause_ns);
        json_t *later = NULL;
        status = vertex_call("GET", json_member_text(operation, "name"), "", NULL, &later, error);
        json_decref(operation);
        operation = later;
    }
    const json_t *failure = json_object_get(operation, "error");
    if (failure != NULL) {
        status =
            error_set(error, STEPSCOPE_IO_ERROR, "%s failed: %s",
                      json_member_text(operation, "name"), json_member_text(failure, "message"));
    }
    if (status == STEPSCOPE_OK && out != NULL) {
        *out = json_incref(json_object_get(operation, "response"));
    }
    json_decref(operation);
    return status;
}

static stepscope_status find_by_label(const char *location, const char *collection,
                                      const char *label, json_t **out, stepscope_error *error)
{
    char filter[64];
    snprintf(filter, sizeof filter, "labels." REQUEST_LABEL "=%s", label);
    json_t *found = NULL;
    (void)vertex_list(location, collection, collection, filter, &found, NULL);
    *out = NULL;
    for (size_t i = 0; i < json_array_size(found) && *out == NULL; i++) {
        json_t *item = json_array_get(found, i);
        if (strcmp(json_member_text(json_object_get(item, "labels"), REQUEST_LABEL), label) == 0) {
            *out = json_incref(item);
        }
    }
    json_decref(found);
    return *out != NULL ? STEPSCOPE_OK
                        : error_prefix(error, STEPSCOPE_UNAVAILABLE,
                                       "it may yet be created, so the request was not repeated; "
                                       "look with `list` before you try again");
}

stepscope_status vertex_create_once(const char *location, const char *collection, json_t *resource,
                                    json_t **out, stepscope_error *error)
{
    TRY(check_name(location, error));

    char label[24];
    snprintf(label, sizeof label, "r%016" PRIx64, random_unique_number());
    if (json_object_set_new(resource, "labels", json_pack("{s:s}", REQUEST_LABEL, label)) != 0) {
        return error_no_memory(error);
    }
    transfer_reply reply = {0};
    api_request request = request_for("POST", location, "/");
    buffer_append_text(&request.url, collection);
    request.must_not_repeat = true;
    stepscope_status status = send_json(&request, resource, &reply, error);
    json_t *created = NULL;
    if (status == STEPSCOPE_OK) {
        status = api_parse_reply(&reply, &created, error);
    } else if (status == STEPSCOPE_UNAVAILABLE && !reply.never_sent) {
        status = find_by_label(location, collection, label, &created, error);
    }
    transfer_reply_release(&reply);
    if (status != STEPSCOPE_OK) {
        return error_prefix(error, status, "%s/%s", location, collection);
    }
    if (strstr(json_member_text(created, "name"), "/operations/") != NULL) {
        return await_operation(created, out, error);
    }
    *out = created;
    return STEPSCOPE_OK;
}

stepscope_status vertex_delete(const char *name, stepscope_error *error)
{
    json_t *operation = NULL;
    TRY(vertex_call("DELETE", name, "", NULL, &operation, error));
    return await_operation(operation, NULL, error);
}

void vertex_append_page_url(buffer *out, const char *tensorboard, span experiment)
{
    buffer_printf(out, "https://%.*s.tensorboard.googleusercontent.com/experiment/",
                  SPAN_PRINT(vertex_name_part(tensorboard, VERTEX_PART_REGION)));
    for (const char *at = tensorboard; *at != '\0'; at++) {
        buffer_append_char(out, *at == '/' ? '+' : *at);
    }
    buffer_printf(out, "+experiments+%.*s", SPAN_PRINT(experiment));
}
