#include "cloud/s3.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cloud/encoding.h"
#include "cloud/xml.h"

#include <event2/http.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BYTES_HEADER "Content-Type: application/octet-stream"
#define PUT_ACTION "s3:PutObject"

/* A part but the last must have 5 MiB. */
enum { PART_BYTES = 8 << 20, MAX_PARTS = 10000, DOWNLOAD_RANGE_BYTES = 16 << 20 };

static void take_etag(s3_object *object, span quoted)
{
    if (span_contains(quoted, "\"")) {
        (void)span_take_until(&quoted, '"');
    }
    text_copy(object->etag, sizeof object->etag, span_take_until(&quoted, '"'));
}

static int64_t http_date_to_unix_ns(span date)
{
    char text[64];
    text_copy(text, sizeof text, date);
    struct tm parts = {0};
    bool is_date = strptime(text, "%a, %d %b %Y %H:%M:%S", &parts) != NULL && parts.tm_year >= 70 &&
                   parts.tm_year <= 300;
    return is_date ? timegm(&parts) * NS_PER_SECOND : 0;
}

/* The reply holds that range, or with code 200 the whole object. `etag` may be empty. */
static stepscope_status read_range(s3_path path, const char *etag, uint64_t first, uint64_t size,
                                   transfer_reply *reply, stepscope_error *error)
{
    if (path.key.size == 0) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "a bucket is not a file");
    }
    char range[64];
    char match[AWS_NAME_CAPACITY + 16];
    snprintf(range, sizeof range, "Range: bytes=%" PRIu64 "-%" PRIu64, first, first + size - 1);
    snprintf(match, sizeof match, "If-Match: \"%s\"", etag);
    s3_request request = {"GET", path, "s3:GetObject and s3:ListBucket",
                          .headers = {range, etag[0] != '\0' ? match : NULL}};
    stepscope_status status = s3_call(&request, reply, error);
    if (reply->code == 416 && first == 0) {
        request.headers[0] = NULL; /* An empty object has no first byte. */
        status = s3_call(&request, reply, error);
    }
    return reply->code == 412
               ? error_set(error, STEPSCOPE_BAD_DATA, "it was replaced while it was being read")
               : status;
}

/* Asks for a byte and not with HEAD, whose refusal does not say why. */
stepscope_status s3_stat(s3_path path, s3_object *out, stepscope_error *error)
{
    transfer_reply reply = {0};
    stepscope_status status = read_range(path, "", 0, 1, &reply, error);
    int64_t size = (int64_t)reply.body.size;
    if (status == STEPSCOPE_OK && reply.code == 206 &&
        (!text_to_int(span_after_last(transfer_header(&reply, "Content-Range"), '/'), &size) ||
         size < 0)) {
        status = error_set(error, STEPSCOPE_BAD_DATA, "the reply does not give the object's size");
    }
    *out = (s3_object){0};
    if (status == STEPSCOPE_OK) {
        out->size = (uint64_t)size;
        out->modified_unix_ns = http_date_to_unix_ns(transfer_header(&reply, "Last-Modified"));
        take_etag(out, transfer_header(&reply, "ETag"));
        /* Other tools keep notes of that name too, in other forms. */
        span note = transfer_header(&reply, AWS_SHA256_NOTE);
        if (note.size == sizeof out->sha256 - 1 &&
            strspn(note.data, "0123456789abcdef") >= note.size) {
            text_copy(out->sha256, sizeof out->sha256, note);
        }
    }
    transfer_reply_release(&reply);
    return status;
}

static stepscope_status visit_page(const s3_search *search, const json_t *page,
                                   stepscope_error *error)
{
    bool is_encoded = strcmp(json_member_text(page, "EncodingType"), "url") == 0;
    const json_t *entry = NULL;
    for (size_t i = 0; (entry = xml_child_at(page, "Contents", i)) != NULL; i++) {
        /* In whole seconds, as a stat gives it. */
        int64_t modified_ns = rfc3339_to_unix_ns(json_member_text(entry, "LastModified"));
        s3_object object = {(uint64_t)json_member_int(entry, "Size"),
                            modified_ns - modified_ns % NS_PER_SECOND};
        take_etag(&object, span_of(json_member_text(entry, "ETag")));
        const char *written = json_member_text(entry, "Key");
        size_t size = strlen(written);
        char *key = is_encoded ? evhttp_uridecode(written, 1, &size) : strdup(written);
        stepscope_status status = key == NULL ? error_no_memory(error) : STEPSCOPE_OK;
        span prefix = search->prefix.key;
        if (key != NULL && strlen(key) == size && size >= prefix.size &&
            span_equal((span){key, prefix.size}, prefix)) {
            status = search->visit(key, &object, search->context, error);
        }
        free(key);
        TRY(status);
    }
    return STEPSCOPE_OK;
}

/* Replaces `token` with that of the next page, or empties it. */
static stepscope_status list_page(const s3_search *search, buffer *token, stepscope_error *error)
{
    buffer query = {0};
    if (token->size > 0) {
        buffer_append_text(&query, "continuation-token=");
        text_append_url_encoded(&query, buffer_span(token));
        buffer_append_char(&query, '&');
    }
    buffer_printf(&query, "%sencoding-type=url&list-type=2&max-keys=%d&prefix=",
                  search->any_depth ? "" : "delimiter=%2F&", search->wants_one ? 1 : 1000);
    text_append_url_encoded(&query, search->prefix.key);
    s3_request request = {"GET", {search->prefix.bucket}, "s3:ListBucket", buffer_text(&query)};
    transfer_reply reply = {0};
    stepscope_status status =
        query.failed ? error_no_memory(error) : s3_call(&request, &reply, error);
    json_t *tree = xml_to_tree(buffer_span(&reply.body));
    const json_t *page = json_object_get(tree, "ListBucketResult");
    if (status == STEPSCOPE_OK) {
        status = page != NULL
                     ? visit_page(search, page, error)
                     : error_set(error, STEPSCOPE_BAD_DATA, "the reply is no list of S3's");
    }
    bool goes_on = strcmp(json_member_text(page, "IsTruncated"), "true") == 0 &&
                   !(search->wants_one && xml_child_at(page, "Contents", 0) != NULL);
    const char *next = goes_on ? json_member_text(page, "NextContinuationToken") : "";
    if (status == STEPSCOPE_OK && goes_on &&
        (next[0] == '\0' || span_is(buffer_span(token), next))) {
        status = error_set(error, STEPSCOPE_BAD_DATA, "the server gives no next page of the list");
    }
    token->size = 0;
    buffer_append_text(token, next);
    json_decref(tree);
    transfer_reply_release(&reply);
    buffer_release(&query);
    return status == STEPSCOPE_OK ? buffer_status(token, error) : status;
}

stepscope_status s3_list(const s3_search *search, stepscope_error *error)
{
    buffer token = {0};
    stepscope_status status = STEPSCOPE_OK;
    do {
        status = list_page(search, &token, error);
    } while (status == STEPSCOPE_OK && token.size > 0);
    buffer_release(&token);
    return status;
}

stepscope_status s3_read_start(s3_path path, size_t max_bytes, buffer *out, stepscope_error *error)
{
    transfer_reply reply = {0};
    stepscope_status status = read_range(path, "", 0, MAX_OF(max_bytes, 1), &reply, error);
    if (status == STEPSCOPE_OK) {
        buffer_append(out, buffer_text(&reply.body), MIN_OF(reply.body.size, max_bytes));
    }
    transfer_reply_release(&reply);
    return status == STEPSCOPE_OK ? buffer_status(out, error) : status;
}

stepscope_status s3_download(s3_path path, const s3_object *object, int descriptor,
                             sha256_digest *digest, stepscope_error *error)
{
    transfer_reply reply = {0};
    sha256_stream stream = {0};
    stepscope_status status = STEPSCOPE_OK;
    for (uint64_t at = 0; at < object->size && status == STEPSCOPE_OK; at += reply.body.size) {
        uint64_t wanted = MIN_OF(object->size - at, DOWNLOAD_RANGE_BYTES);
        status = read_range(path, object->etag, at, wanted, &reply, error);
        span bytes = buffer_span(&reply.body);
        bool is_whole = at == 0 && bytes.size == object->size;
        if (status == STEPSCOPE_OK && !is_whole && (reply.code != 206 || bytes.size != wanted)) {
            status =
                error_set(error, STEPSCOPE_BAD_DATA, "byte %" PRIu64 ": the wrong range came", at);
        }
        status = status == STEPSCOPE_OK ? sha256_add(&stream, bytes, error) : status;
        if (status == STEPSCOPE_OK && descriptor >= 0) {
            status = file_write_all(descriptor, bytes, error);
        }
    }
    status = status == STEPSCOPE_OK ? sha256_finish(&stream, digest, error) : status;
    sha256_release(&stream);
    transfer_reply_release(&reply);
    if (status == STEPSCOPE_OK && object->sha256[0] != '\0' &&
        strcmp(object->sha256, digest->hex) != 0) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "damaged: its SHA-256 began with %.12s when written, and %.12s here",
                         object->sha256, digest->hex);
    }
    return status;
}

/* The call that makes the object appear. Not every server can make it depend on there being none.
 */
static stepscope_status create(s3_request *request, bool must_be_new, transfer_reply *reply,
                               stepscope_error *error)
{
    request->headers[1] = must_be_new ? "If-None-Match: *" : NULL;
    stepscope_status status = s3_call(request, reply, error);
    request->headers[1] = NULL;
    return must_be_new && reply->code == 501 ? s3_call(request, reply, error) : status;
}

typedef struct multipart_upload {
    s3_path to;
    buffer id_query; /* "uploadId=..." */
    buffer parts;    /* The XML that lists them. */
    transfer_reply reply;
} multipart_upload;

static stepscope_status begin_parts(multipart_upload *self, const sha256_digest *digest,
                                    stepscope_error *error)
{
    s3_request request = {"POST",
                          self->to,
                          PUT_ACTION,
                          "uploads=",
                          .sha256_note = digest->hex,
                          .headers = {BYTES_HEADER}};
    TRY(s3_call(&request, &self->reply, error));
    json_t *tree = xml_to_tree(buffer_span(&self->reply.body));
    span id = span_of(
        json_member_text(json_object_get(tree, "InitiateMultipartUploadResult"), "UploadId"));
    if (id.size > 0) {
        buffer_append_text(&self->id_query, "uploadId=");
        text_append_url_encoded(&self->id_query, id);
    }
    json_decref(tree);
    return id.size > 0 ? buffer_status(&self->id_query, error)
                       : error_set(error, STEPSCOPE_BAD_DATA, "the upload got no id");
}

static stepscope_status send_part(multipart_upload *self, size_t number, span bytes,
                                  stepscope_error *error)
{
    char *query = text_format("partNumber=%zu&%s", number, buffer_text(&self->id_query));
    s3_request request = {"PUT", self->to, PUT_ACTION, query, bytes, .headers = {BYTES_HEADER}};
    stepscope_status status =
        query == NULL ? error_no_memory(error) : s3_call(&request, &self->reply, error);
    free(query);
    buffer_printf(&self->parts, "<Part><PartNumber>%zu</PartNumber><ETag>", number);
    xml_append_escaped(&self->parts, transfer_header(&self->reply, "ETag"));
    buffer_append_text(&self->parts, "</ETag></Part>");
    return status;
}

static stepscope_status send_parts(multipart_upload *self, span bytes, bool must_be_new,
                                   stepscope_error *error)
{
    size_t part_bytes = MAX_OF(PART_BYTES, bytes.size / MAX_PARTS + 1);
    buffer_append_text(&self->parts, "<CompleteMultipartUpload>");
    for (size_t at = 0; at < bytes.size; at += part_bytes) {
        TRY(send_part(self, at / part_bytes + 1,
                      (span){bytes.data + at, MIN_OF(bytes.size - at, part_bytes)}, error));
    }
    buffer_append_text(&self->parts, "</CompleteMultipartUpload>");
    TRY(buffer_status(&self->parts, error));
    s3_request request = {"POST",
                          self->to,
                          PUT_ACTION,
                          buffer_text(&self->id_query),
                          buffer_span(&self->parts),
                          .headers = {"Content-Type: application/xml"}};
    TRY(create(&request, must_be_new, &self->reply, error));
    return span_contains(buffer_span(&self->reply.body), "CompleteMultipartUploadResult")
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_UNAVAILABLE, "the server left the upload unfinished");
}

stepscope_status s3_upload(s3_path to, span bytes, const sha256_digest *digest, bool must_be_new,
                           stepscope_error *error)
{
    multipart_upload upload = {to};
    stepscope_status status = STEPSCOPE_OK;
    if (bytes.size <= PART_BYTES) {
        s3_request request = {"PUT", to, PUT_ACTION, NULL, bytes, digest->hex, {BYTES_HEADER}};
        status = create(&request, must_be_new, &upload.reply, error);
    } else if ((status = begin_parts(&upload, digest, error)) == STEPSCOPE_OK &&
               (status = send_parts(&upload, bytes, must_be_new, error)) != STEPSCOPE_OK) {
        /* Parts that are left are paid for, and no listing shows them. */
        s3_request abort = {"DELETE", to, "s3:AbortMultipartUpload", buffer_text(&upload.id_query),
                            .is_tried_once = true};
        (void)s3_call(&abort, &upload.reply, NULL);
    }
    buffer_release(&upload.id_query);
    buffer_release(&upload.parts);
    transfer_reply_release(&upload.reply);
    return status;
}

stepscope_status s3_delete(s3_path path, stepscope_error *error)
{
    if (path.key.size == 0) { /* That request would delete the bucket. */
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "a bucket is not a file");
    }
    transfer_reply reply = {0};
    stepscope_status status =
        s3_call(&(s3_request){"DELETE", path, "s3:DeleteObject"}, &reply, error);
    transfer_reply_release(&reply);
    /* A try whose reply was lost may have done it. */
    return status == STEPSCOPE_NOT_FOUND ? STEPSCOPE_OK : status;
}
