#include "cloud/gcs.h"

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "base/url.h"
#include "cloud/backoff.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define VIEWER "roles/storage.objectViewer on the bucket"
#define CREATOR "roles/storage.objectCreator on the bucket"
#define USER "roles/storage.objectUser on the bucket"

/* An upload's chunks must be a multiple of 256 KiB. */
enum { UPLOAD_CHUNK_BYTES = 8 << 20, DOWNLOAD_RANGE_BYTES = 16 << 20 };

stepscope_status gcs_parse(const char *url, gcs_path *out, stepscope_error *error)
{
    url_parts parts;
    if (!url_split(url, &parts) || !span_is(parts.scheme, GCS_SCHEME)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "not a " GCS_SCHEME ":// URL");
    }
    *out = (gcs_path){parts.host, parts.path};
    if (out->bucket.size == 0 || out->bucket.data[0] == '.' ||
        strspn(out->bucket.data, "abcdefghijklmnopqrstuvwxyz0123456789-_.") < out->bucket.size) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "a bucket's name has only lower-case letters, digits and -_.");
    }
    return STEPSCOPE_OK;
}

static span storage_endpoint(bool *anonymous)
{
    span emulator = transfer_endpoint("STORAGE_EMULATOR_HOST");
    span chosen = transfer_endpoint("STEPSCOPE_STORAGE_ENDPOINT");
    *anonymous = emulator.size > 0;
    return *anonymous        ? emulator
           : chosen.size > 0 ? chosen
                             : SPAN("https://storage.googleapis.com");
}

static void append_path(buffer *url, gcs_path path)
{
    buffer_printf(url, "/b/%.*s/o%s", SPAN_PRINT(path.bucket), path.object.size > 0 ? "/" : "");
    text_append_url_encoded(url, path.object);
}

static api_request request_for(const char *method, const char *service, gcs_path path,
                               const char *role)
{
    api_request request = {.method = method, .role = role};
    span endpoint = storage_endpoint(&request.anonymous);
    bool lacks_scheme = request.anonymous && !span_contains(endpoint, "://");
    buffer_printf(&request.url, "%s%.*s%s/storage/v1", lacks_scheme ? "http://" : "",
                  SPAN_PRINT(endpoint), service);
    append_path(&request.url, path);
    return request;
}

gcs_object gcs_object_of(const json_t *resource)
{
    gcs_object object = {.size = (uint64_t)json_member_int(resource, "size"),
                         .generation = json_member_int(resource, "generation"),
                         .updated_unix_ns =
                             rfc3339_to_unix_ns(json_member_text(resource, "updated"))};
    text_copy(object.crc.text, sizeof object.crc.text,
              span_of(json_member_text(resource, "crc32c")));
    return object;
}

stepscope_status gcs_stat(gcs_path path, gcs_object *out, stepscope_error *error)
{
    if (path.object.size == 0) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "a bucket is not a file");
    }
    json_t *resource = NULL;
    api_request request = request_for("GET", "", path, VIEWER);
    TRY(api_call_json(&request, &resource, error));
    *out = gcs_object_of(resource);
    json_decref(resource);
    return STEPSCOPE_OK;
}

stepscope_status gcs_list(gcs_path prefix, bool any_depth, size_t enough, json_t **out,
                          stepscope_error *error)
{
    api_request request = request_for("GET", "", (gcs_path){prefix.bucket}, VIEWER);
    buffer_append_text(&request.url, "?prefix=");
    text_append_url_encoded(&request.url, prefix.object);
    buffer_printf(
        &request.url,
        "%s&maxResults=%zu&fields=nextPageToken,items(name,size,generation,updated,crc32c)",
        any_depth ? "" : "&delimiter=%2F", enough > 0 ? enough : 1000);
    return api_list(&request, "items", enough, out, error);
}

/* The reply holds that range, or with code 200 the whole object. */
static stepscope_status read_range(gcs_path path, int64_t generation, uint64_t first, uint64_t size,
                                   transfer_reply *reply, stepscope_error *error)
{
    char range[64];
    snprintf(range, sizeof range, "Range: bytes=%" PRIu64 "-%" PRIu64, first, first + size - 1);
    api_request request = request_for("GET", "/download", path, VIEWER);
    buffer_append_text(&request.url, "?alt=media");
    if (generation != 0) {
        buffer_printf(&request.url, "&generation=%" PRId64, generation);
    }
    request.headers[0] = range;
    /* Else an object stored gzipped is inflated, and matches neither its size nor its CRC. */
    request.headers[1] = "Accept-Encoding: gzip";
    return api_call(&request, reply, error);
}

stepscope_status gcs_read_start(gcs_path path, size_t max_bytes, buffer *out,
                                stepscope_error *error)
{
    transfer_reply reply = {0};
    stepscope_status status = read_range(path, 0, 0, max_bytes, &reply, error);
    if (status == STEPSCOPE_OK) {
        buffer_append(out, buffer_text(&reply.body), MIN_OF(reply.body.size, max_bytes));
    }
    bool is_empty = reply.code == 416;
    transfer_reply_release(&reply);
    return status == STEPSCOPE_OK || is_empty ? buffer_status(out, error) : status;
}

static stepscope_status check_crc(crc32c_text stored, crc32c_text ours, stepscope_error *error)
{
    if (stored.text[0] != '\0' && strcmp(stored.text, ours.text) != 0) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "damaged in transit: its CRC32C is %s in the bucket and %s here",
                         stored.text, ours.text);
    }
    return STEPSCOPE_OK;
}

stepscope_status gcs_download(gcs_path path, const gcs_object *object, int descriptor,
                              stepscope_error *error)
{
    transfer_reply reply = {0};
    stepscope_status status = STEPSCOPE_OK;
    uint32_t crc = 0;
    for (uint64_t at = 0; at < object->size && status == STEPSCOPE_OK;) {
        uint64_t wanted = MIN_OF(object->size - at, DOWNLOAD_RANGE_BYTES);
        status = read_range(path, object->generation, at, wanted, &reply, error);
        span bytes = buffer_span(&reply.body);
        if (status == STEPSCOPE_OK && (bytes.size == 0 || (reply.code == 200 && at > 0))) {
            status =
                error_set(error, STEPSCOPE_BAD_DATA, "byte %" PRIu64 ": the wrong range came", at);
        }
        if (status == STEPSCOPE_OK) {
            status = file_write_all(descriptor, bytes, error);
        }
        crc = crc32c_extend(crc, bytes);
        at += bytes.size;
    }
    transfer_reply_release(&reply);
    return status == STEPSCOPE_OK ? check_crc(object->crc, crc32c_format(crc), error) : status;
}

static void begin_write_query(buffer *url, int64_t replaces)
{
    buffer_append_char(url, '?');
    if (replaces != GCS_ANY_GENERATION) {
        buffer_printf(url, "ifGenerationMatch=%" PRId64 "&", replaces);
    }
}

typedef struct object_upload {
    gcs_path to;
    span bytes;
    crc32c_text crc;
    int64_t replaces;
    buffer session; /* Its URL, which is a credential by itself. */
    transfer_reply reply;
} object_upload;

static api_request upload_request(const object_upload *upload, const char *type)
{
    api_request request = request_for("POST", "/upload", (gcs_path){upload->to.bucket},
                                      upload->replaces > 0 ? USER : CREATOR);
    begin_write_query(&request.url, upload->replaces);
    buffer_printf(&request.url, "uploadType=%s&name=", type);
    text_append_url_encoded(&request.url, upload->to.object);
    return request;
}

static stepscope_status open_session(object_upload *upload, stepscope_error *error)
{
    json_t *resource = json_pack("{s:s%,s:s}", "name", upload->to.object.data,
                                 upload->to.object.size, "crc32c", upload->crc.text);
    char *body = json_to_text(resource, JSON_COMPACT);
    json_decref(resource);
    if (body == NULL) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "an object's name must be UTF-8");
    }
    api_request request = upload_request(upload, "resumable");
    request.body = span_of(body);
    request.headers[0] = API_JSON_HEADER;
    request.headers[1] = "X-Upload-Content-Type: application/octet-stream";
    stepscope_status status = api_call(&request, &upload->reply, error);
    free(body);
    TRY(status);
    span location = transfer_header(&upload->reply, "Location");
    buffer_release(&upload->session);
    buffer_append(&upload->session, location.data, location.size);
    return location.size > 0 ? buffer_status(&upload->session, error)
                             : error_set(error, STEPSCOPE_BAD_DATA, "the upload got no address");
}

/* With `size` 0, only asks how much is stored. */
static stepscope_status send_chunk(object_upload *upload, size_t at, size_t size,
                                   stepscope_error *error)
{
    char range[96];
    if (size == 0) {
        snprintf(range, sizeof range, "Content-Range: bytes */%zu", upload->bytes.size);
    } else {
        snprintf(range, sizeof range, "Content-Range: bytes %zu-%zu/%zu", at, at + size - 1,
                 upload->bytes.size);
    }
    /* No token: the session's URL is the credential, and so none goes where a reply points. */
    transfer_request request = {"PUT",
                                buffer_text(&upload->session),
                                {range, "Content-Type: application/octet-stream"},
                                {upload->bytes.data + at, size}};
    TRY(transfer_run(&request, &upload->reply, error));
    stepscope_status status = transfer_status_of(upload->reply.code);
    if (status != STEPSCOPE_OK) {
        json_t *body = json_from_span(buffer_span(&upload->reply.body));
        error_write(error, status, "HTTP %ld during the upload: %s", upload->reply.code,
                    json_member_text(json_object_get(body, "error"), "message"));
        json_decref(body);
    }
    return status;
}

static size_t stored_bytes(const object_upload *upload)
{
    span last = transfer_header(&upload->reply, "Range");
    (void)span_take_until(&last, '-');
    int64_t index = 0;
    return text_to_int(last, &index) && index >= 0 ? MIN_OF((size_t)index + 1, upload->bytes.size)
                                                   : 0;
}

static stepscope_status send_resumably(object_upload *upload, stepscope_error *error)
{
    TRY(open_session(upload, error));
    backoff pauses = {0};
    size_t furthest = 0;
    for (size_t at = 0, size = MIN_OF(upload->bytes.size, UPLOAD_CHUNK_BYTES);;) {
        stepscope_status status = send_chunk(upload, at, size, error);
        if (status == STEPSCOPE_OK && upload->reply.code != 308) {
            return STEPSCOPE_OK;
        }
        bool knows_position = status == STEPSCOPE_OK || status == STEPSCOPE_NOT_FOUND;
        size_t stored = status == STEPSCOPE_OK ? stored_bytes(upload) : 0;
        if (status == STEPSCOPE_NOT_FOUND) {
            TRY(open_session(upload, error));
            status = error_set(error, STEPSCOPE_UNAVAILABLE, "the server keeps losing the upload");
        } else if (status == STEPSCOPE_OK && stored <= at &&
                   (size > 0 || at == upload->bytes.size)) {
            status = error_set(error, STEPSCOPE_UNAVAILABLE, "the upload is stuck at byte %zu", at);
        }
        if (stored > furthest) {
            furthest = stored;
            pauses = (backoff){0};
        }
        if (status != STEPSCOPE_OK && !backoff_retries(&pauses, status)) {
            return status;
        }
        at = knows_position ? stored : at;
        size = knows_position ? MIN_OF(upload->bytes.size - at, UPLOAD_CHUNK_BYTES) : 0;
    }
}

stepscope_status gcs_upload(gcs_path to, span bytes, crc32c_text crc, int64_t replaces,
                            stepscope_error *error)
{
    object_upload upload = {to, bytes, crc, replaces};
    stepscope_status status = STEPSCOPE_OK;
    if (bytes.size > 0) {
        status = send_resumably(&upload, error);
    } else {
        api_request request = upload_request(&upload, "media");
        request.headers[0] = "Content-Type: application/octet-stream";
        status = api_call(&request, &upload.reply, error);
    }
    json_t *resource = NULL;
    if (status == STEPSCOPE_OK) {
        status = api_parse_reply(&upload.reply, &resource, error);
    }
    if (status == STEPSCOPE_OK) {
        status = check_crc(gcs_object_of(resource).crc, crc, error);
    }
    json_decref(resource);
    buffer_release(&upload.session);
    transfer_reply_release(&upload.reply);
    return status;
}

stepscope_status gcs_copy(gcs_path from, gcs_path to, int64_t replaces, stepscope_error *error)
{
    json_t *progress = NULL;
    stepscope_status status = STEPSCOPE_OK;
    do {
        api_request request = request_for("POST", "", from, replaces > 0 ? USER : CREATOR);
        buffer_append_text(&request.url, "/rewriteTo");
        append_path(&request.url, to);
        begin_write_query(&request.url, replaces);
        buffer_append_text(&request.url, "alt=json");
        if (progress != NULL) {
            buffer_append_text(&request.url, "&rewriteToken=");
            text_append_url_encoded(&request.url,
                                    span_of(json_member_text(progress, "rewriteToken")));
        }
        request.body = SPAN("{}");
        request.headers[0] = API_JSON_HEADER;
        json_decref(progress);
        progress = NULL;
        status = api_call_json(&request, &progress, error);
    } while (status == STEPSCOPE_OK && json_member_text(progress, "rewriteToken")[0] != '\0');
    if (status == STEPSCOPE_OK && !json_is_true(json_object_get(progress, "done"))) {
        status = error_set(error, STEPSCOPE_BAD_DATA, "the server left the copy unfinished");
    }
    json_decref(progress);
    return status;
}

stepscope_status gcs_delete(gcs_path path, stepscope_error *error)
{
    api_request request = request_for("DELETE", "", path, USER);
    stepscope_status status = api_call_json(&request, NULL, error);
    /* A try whose reply was lost may have done it. */
    return status == STEPSCOPE_NOT_FOUND ? STEPSCOPE_OK : status;
}
