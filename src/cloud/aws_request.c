#include "cloud/aws_request.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/url.h"
#include "cloud/sha256.h"
#include "cloud/xml.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

/* The key that signs is the secret, hashed with each part of the scope in turn. */
static stepscope_status sign_text(const aws_key *key, span scope, span text, sha256_digest *out,
                                  stepscope_error *error)
{
    char first[sizeof key->secret + 4];
    snprintf(first, sizeof first, "AWS4%s", key->secret);
    span signer = span_of(first);
    while (scope.size > 0) {
        TRY(sha256_hmac(signer, span_take_until(&scope, '/'), out, error));
        signer = (span){(const char *)out->bytes, sizeof out->bytes};
    }
    return sha256_hmac(signer, text, out, error);
}

stepscope_status aws_sign(const aws_request *request, const aws_key *key, int64_t unix_ns,
                          buffer *out, stepscope_error *error)
{
    sha256_digest payload;
    TRY(sha256_of(request->body, &payload, error));
    char stamp[32];
    time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &(struct tm){0}));
    char scope[AWS_NAME_CAPACITY + 64];
    snprintf(scope, sizeof scope, "%.8s/%.*s/%s/aws4_request", stamp, SPAN_PRINT(request->region),
             request->service);
    url_parts url = {0};
    (void)url_split(request->url, &url);
    span path = span_take_until(&url.path, '?');

    const struct {
        const char *name;
        span value;
    } headers[] = {
        {"host", url.host},
        {"x-amz-content-sha256", span_of(payload.hex)},
        {"x-amz-date", span_of(stamp)},
        {AWS_SHA256_NOTE, span_of(request->sha256_note)},
        {"x-amz-security-token", span_of(key->token)},
    };
    buffer text = {0};
    buffer names = {0};
    buffer_printf(&text, "%s\n/%.*s\n%.*s\n", request->method, SPAN_PRINT(path),
                  SPAN_PRINT(url.path));
    for (size_t i = 0; i < ARRAY_COUNT(headers); i++) {
        if (headers[i].value.size > 0) {
            buffer_printf(&text, "%s:%.*s\n", headers[i].name, SPAN_PRINT(headers[i].value));
            buffer_list_add(&names, ";", span_of(headers[i].name));
            buffer_printf(out, "%s: %.*s", headers[i].name, SPAN_PRINT(headers[i].value));
            buffer_append_char(out, '\0');
        }
    }
    buffer_printf(&text, "\n%s\n%s", buffer_text(&names), payload.hex);

    sha256_digest digest = {0};
    stepscope_status status = sha256_of(buffer_span(&text), &digest, error);
    text.size = 0;
    buffer_printf(&text, ALGORITHM "\n%s\n%s\n%s", stamp, scope, digest.hex);
    if (status == STEPSCOPE_OK) {
        status = sign_text(key, span_of(scope), buffer_span(&text), &digest, error);
    }
    buffer_printf(out,
                  "Authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                  key->id, scope, buffer_text(&names), digest.hex);
    buffer_append_char(out, '\0');
    out->failed |= text.failed || names.failed;
    buffer_release(&text);
    buffer_release(&names);
    return status == STEPSCOPE_OK ? buffer_status(out, error) : status;
}

static stepscope_status status_of_refusal(long code, const char *name)
{
    static const struct {
        const char *name;
        stepscope_status status;
    } NAMED[] = {
        {"InternalError", STEPSCOPE_UNAVAILABLE},
        {"SlowDown", STEPSCOPE_UNAVAILABLE},
        {"Throttling", STEPSCOPE_UNAVAILABLE},
        {"RequestTimeout", STEPSCOPE_UNAVAILABLE},
        {"OperationAborted", STEPSCOPE_UNAVAILABLE},
        {"ConditionalRequestConflict", STEPSCOPE_UNAVAILABLE},
        {"XAmzContentSHA256Mismatch", STEPSCOPE_UNAVAILABLE}, /* Damaged on its way. */
        {"ExpiredToken", STEPSCOPE_DENIED},
        {"InvalidToken", STEPSCOPE_DENIED},
    };
    for (size_t i = 0; i < ARRAY_COUNT(NAMED); i++) {
        if (strcmp(name, NAMED[i].name) == 0) {
            return NAMED[i].status;
        }
    }
    /* A name that is taken is 412 here, and 409 is some other conflict. */
    return code == 409 ? STEPSCOPE_IO_ERROR : error_failure(transfer_status_of(code));
}

static stepscope_status judge(const aws_request *request, const aws_key *key,
                              const transfer_reply *reply, aws_fault *fault, stepscope_error *error)
{
    bool is_success = reply->code / 100 == 2;
    /* S3 sends its 200 before it has joined an upload's parts, and may still fail. */
    if (is_success && strcmp(request->method, "POST") != 0) {
        return STEPSCOPE_OK;
    }
    json_t *tree = xml_to_tree(buffer_span(&reply->body));
    const json_t *wrapper = json_object_get(tree, "ErrorResponse");
    const json_t *detail = json_object_get(wrapper != NULL ? wrapper : tree, "Error");
    stepscope_status status = STEPSCOPE_OK;
    if (!is_success || detail != NULL) {
        text_copy(fault->code, sizeof fault->code, span_of(json_member_text(detail, "Code")));
        const char *message = json_member_text(detail, "Message");
        if (key->token[0] != '\0' && strstr(message, key->token) != NULL) {
            message = "(the reply is withheld, as it quotes the token)";
        }
        status = status_of_refusal(reply->code, fault->code);
        error_write(error, status, "HTTP %ld%s%s%s%s", reply->code, detail != NULL ? " " : "",
                    fault->code, message[0] != '\0' ? ": " : "", message);
    }
    json_decref(tree);
    return status;
}

stepscope_status aws_send(const aws_request *request, const aws_key *key, transfer_reply *reply,
                          aws_fault *fault, stepscope_error *error)
{
    *fault = (aws_fault){0};
    char authorities[PATH_MAX];
    text_copy(authorities, sizeof authorities, request->authorities);
    transfer_request transfer = {
        .method = request->method,
        .url = request->url,
        .headers = {request->headers[0], request->headers[1]},
        .body = request->body,
        .holds_secret = request->holds_secret,
        .authorities = authorities[0] != '\0' ? authorities : NULL,
    };
    buffer lines = {0};
    stepscope_status status =
        key->id[0] == '\0' ? STEPSCOPE_OK : aws_sign(request, key, clock_unix_ns(), &lines, error);
    span rest = buffer_span(&lines);
    for (size_t i = ARRAY_COUNT(request->headers); i < TRANSFER_MAX_HEADERS && rest.size > 0; i++) {
        transfer.headers[i] = span_take_until(&rest, '\0').data;
    }
    status = status == STEPSCOPE_OK ? transfer_run(&transfer, reply, error) : status;
    buffer_release(&lines);
    return status == STEPSCOPE_OK ? judge(request, key, reply, fault, error) : status;
}
