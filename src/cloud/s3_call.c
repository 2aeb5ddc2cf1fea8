#include "cloud/s3_call.h"

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "cloud/aws_credentials.h"
#include "cloud/backoff.h"
#include "cloud/xml.h"

#include <pthread.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

stepscope_status s3_parse(const char *url, s3_path *out, stepscope_error *error)
{
    url_parts parts;
    if (!url_split(url, &parts) || !span_is(parts.scheme, S3_SCHEME)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "not an " S3_SCHEME ":// URL");
    }
    *out = (s3_path){parts.host, parts.path};
    if (out->bucket.size == 0 || out->bucket.data[0] == '.' ||
        strspn(out->bucket.data, HOST_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_.") < out->bucket.size) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "a bucket's name has only letters, digits and -_.");
    }
    return STEPSCOPE_OK;
}

stepscope_status s3_append_url(const aws_settings *settings, s3_path path, span region, buffer *out,
                               stepscope_error *error)
{
    span rest = aws_custom_endpoint(settings, "s3");
    bool is_custom = rest.size > 0;
    bool is_plain = span_starts_with(rest, "http://");
    if (is_custom && !is_plain && !span_starts_with(rest, "https://")) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "S3's endpoint must start with https:// or http://");
    }
    /* AWS's certificate fits no name with a dot, and other servers seldom have a name a bucket. */
    span style = aws_s3_addressing_style(settings);
    bool is_in_host = strspn(path.bucket.data, HOST_LETTERS) >= path.bucket.size &&
                      (is_custom ? span_is(style, "virtual") : !span_is(style, "path"));
    const char *scheme = is_plain ? "http://" : "https://";
    buffer_append_text(out, scheme);
    if (is_in_host) {
        buffer_printf(out, "%.*s.", SPAN_PRINT(path.bucket));
    }
    if (is_custom) {
        buffer_append(out, rest.data + strlen(scheme), rest.size - strlen(scheme));
    } else {
        aws_append_host(out, "s3", region);
    }
    if (!is_in_host) {
        buffer_printf(out, "/%.*s", SPAN_PRINT(path.bucket));
    }
    buffer_append_text(out, is_in_host || path.key.size > 0 ? "/" : "");
    for (size_t i = 0; i < path.key.size; i++) {
        if (path.key.data[i] == '/') {
            buffer_append_char(out, '/');
        } else {
            text_append_url_encoded(out, (span){path.key.data + i, 1});
        }
    }
    return buffer_status(out, error);
}

typedef struct region_name {
    char text[AWS_NAME_CAPACITY];
} region_name;

/* The last few buckets that turned out to lie in another region than the settings say. */
static struct {
    pthread_mutex_t lock;
    struct {
        uint64_t bucket_hash;
        region_name region;
    } items[8];
    size_t added;
} moved = {.lock = PTHREAD_MUTEX_INITIALIZER};

static region_name region_of(const aws_settings *settings, span bucket)
{
    region_name region;
    text_copy(region.text, sizeof region.text, aws_region(settings));
    uint64_t hash = text_hash(TEXT_HASH_SEED, bucket);
    pthread_mutex_lock(&moved.lock);
    for (size_t i = moved.added - MIN_OF(moved.added, ARRAY_COUNT(moved.items)); i < moved.added;
         i++) {
        if (moved.items[i % ARRAY_COUNT(moved.items)].bucket_hash == hash) {
            region = moved.items[i % ARRAY_COUNT(moved.items)].region;
        }
    }
    pthread_mutex_unlock(&moved.lock);
    return region;
}

/* Whether the refusal names another region, which then replaces `*region`. */
static bool follow_region(const transfer_reply *reply, span bucket, region_name *region)
{
    json_t *tree = xml_to_tree(buffer_span(&reply->body));
    span named = transfer_header(reply, "x-amz-bucket-region");
    if (named.size == 0) {
        named = span_of(json_member_text(json_object_get(tree, "Error"), "Region"));
    }
    bool is_other = aws_is_region(named) && !span_is(named, region->text);
    if (is_other) {
        text_copy(region->text, sizeof region->text, named);
        pthread_mutex_lock(&moved.lock);
        size_t slot = moved.added++ % ARRAY_COUNT(moved.items);
        moved.items[slot].bucket_hash = text_hash(TEXT_HASH_SEED, bucket);
        moved.items[slot].region = *region;
        pthread_mutex_unlock(&moved.lock);
    }
    json_decref(tree);
    return is_other;
}

static stepscope_status send_once(const aws_settings *settings, const s3_request *request,
                                  const region_name *region, const aws_key *key,
                                  transfer_reply *reply, aws_fault *fault, stepscope_error *error)
{
    buffer url = {0};
    transfer_reply_release(reply);
    stepscope_status status =
        s3_append_url(settings, request->path, span_of(region->text), &url, error);
    if (request->query != NULL) {
        buffer_printf(&url, "?%s", request->query);
    }
    aws_request exchange = {
        .method = request->method,
        .service = "s3",
        .region = span_of(region->text),
        .url = buffer_text(&url),
        .body = request->body,
        .sha256_note = request->sha256_note,
        .headers = {request->headers[0], request->headers[1]},
        .authorities = aws_setting(settings, "AWS_CA_BUNDLE", "ca_bundle"),
    };
    status = status == STEPSCOPE_OK ? buffer_status(&url, error) : status;
    status = status == STEPSCOPE_OK ? aws_send(&exchange, key, reply, fault, error) : status;
    buffer_release(&url);
    return status;
}

static stepscope_status call_with_retries(const aws_settings *settings, const s3_request *request,
                                          transfer_reply *reply, stepscope_error *error)
{
    enum { MAX_CORRECTIONS = 3, SILENT_FAILURES = 3 };
    region_name region = region_of(settings, request->path.bucket);
    aws_key key = {0};
    backoff pauses = {0};
    for (int corrections = 0, failures = 0;;) {
        aws_fault fault = {0};
        TRY(aws_credentials_get(settings, &key, error));
        stepscope_status status = send_once(settings, request, &region, &key, reply, &fault, error);
        if (status == STEPSCOPE_OK) {
            return status;
        }
        bool may_correct = corrections < MAX_CORRECTIONS;
        if (may_correct && strcmp(fault.code, "ExpiredToken") == 0) {
            corrections++;
            continue;
        }
        if (status == STEPSCOPE_DENIED) {
            bool lacks_right = strcmp(fault.code, "AccessDenied") == 0;
            error_write_prefix(error, "the key %s, from %s, was refused%s%s", key.id, key.origin,
                               lacks_right ? "; it needs " : "",
                               lacks_right ? request->action : "");
        }
        key.id[0] = '\0';
        if (may_correct && (reply->code == 301 || reply->code == 307 || reply->code == 400) &&
            follow_region(reply, request->path.bucket, &region)) {
            corrections++;
            continue;
        }
        if (request->is_tried_once || !backoff_retries(&pauses, status)) {
            return status;
        }
        if (++failures == SILENT_FAILURES && error != NULL && !backoff_is_hurried()) {
            log_line("%s; still trying", error->message);
        }
    }
}

stepscope_status s3_call(const s3_request *request, transfer_reply *reply, stepscope_error *error)
{
    aws_settings settings;
    transfer_reply_release(reply);
    stepscope_status status = aws_settings_read(&settings, error);
    status = status == STEPSCOPE_OK ? call_with_retries(&settings, request, reply, error) : status;
    aws_settings_release(&settings);
    return status;
}
