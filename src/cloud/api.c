#include "cloud/api.h"

#include "base/log.h"
#include "base/text.h"
#include "cloud/backoff.h"
#include "cloud/credentials.h"

#include <stdio.h>

static stepscope_status explain_refusal(const api_request *request, const access_grant *grant,
                                        const transfer_reply *reply, stepscope_error *error)
{
    stepscope_status status = error_failure(transfer_status_of(reply->code));
    json_t *body = json_from_span(buffer_span(&reply->body));
    const json_t *detail = json_object_get(body, "error");
    const char *message = json_member_text(detail, "message");
    if (grant->token[0] != '\0' && strstr(message, grant->token) != NULL) {
        message = "(the reply is withheld, as it quotes the token)";
    }
    if (reply->code == 400 && strstr(message, "already exist") != NULL) {
        status = STEPSCOPE_EXISTS; /* How Vertex AI reports a duplicate display name. */
    } else if (strcmp(json_member_text(detail, "status"), "ABORTED") == 0) {
        status = STEPSCOPE_UNAVAILABLE;
    }
    error_write(error, status, "HTTP %ld%s%s", reply->code, message[0] == '\0' ? "" : ": ",
                message);
    json_decref(body);
    if (status == STEPSCOPE_DENIED) {
        buffer identity = {0};
        if (request->anonymous) {
            buffer_append_text(&identity, "an anonymous caller");
        } else {
            credentials_append_identity(&identity);
        }
        error_write_prefix(error, "%s was refused; it needs %s%s", buffer_text(&identity),
                           reply->code == 401 ? "valid credentials and " : "", request->role);
        buffer_release(&identity);
    }
    return status;
}

static stepscope_status send_once(const api_request *request, const access_grant *grant,
                                  transfer_reply *reply, stepscope_error *error)
{
    char authorization[sizeof grant->token + 32] = "";
    char quota[sizeof grant->quota_project + 32] = "";
    if (!request->anonymous) {
        snprintf(authorization, sizeof authorization, "Authorization: Bearer %s", grant->token);
    }
    if (grant->quota_project[0] != '\0') {
        snprintf(quota, sizeof quota, "x-goog-user-project: %s", grant->quota_project);
    }
    transfer_request transfer = {
        .method = request->method,
        .url = request->url.data,
        .headers = {authorization, quota, request->headers[0], request->headers[1]},
        .body = request->body,
        .holds_secret = !request->anonymous,
        .must_not_repeat = request->must_not_repeat,
    };
    return transfer_run(&transfer, reply, error);
}

static stepscope_status call_with_retries(const api_request *request, transfer_reply *reply,
                                          stepscope_error *error)
{
    enum { MAX_RENEWALS = 2, SILENT_FAILURES = 3 };
    access_grant grant = {0};
    backoff pauses = {0};
    for (int renewals = 0, failures = 0;;) {
        reply->never_sent = true;
        if (!request->anonymous) {
            TRY(credentials_grant(&grant, error));
        }
        stepscope_status status = send_once(request, &grant, reply, error);
        if (reply->code == 401 && !request->anonymous && renewals++ < MAX_RENEWALS) {
            continue;
        }
        if (status == STEPSCOPE_OK && transfer_status_of(reply->code) != STEPSCOPE_OK) {
            status = explain_refusal(request, &grant, reply, error);
        }
        reply->never_sent = reply->never_sent || reply->code == 429;
        if ((request->must_not_repeat && !reply->never_sent) || !backoff_retries(&pauses, status)) {
            return status;
        }
        if (++failures == SILENT_FAILURES && error != NULL && !backoff_is_hurried()) {
            log_line("%s; still trying", error->message);
        }
        grant.token[0] = '\0';
    }
}

stepscope_status api_call(api_request *request, transfer_reply *reply, stepscope_error *error)
{
    (void)buffer_text(&request->url);
    stepscope_status status =
        request->url.failed ? error_no_memory(error) : call_with_retries(request, reply, error);
    buffer_release(&request->url);
    return status;
}

stepscope_status api_parse_reply(const transfer_reply *reply, json_t **out, stepscope_error *error)
{
    *out = json_from_span(buffer_span(&reply->body));
    if (json_is_object(*out)) {
        return STEPSCOPE_OK;
    }
    json_decref(*out);
    *out = NULL;
    return error_set(error, STEPSCOPE_BAD_DATA, "the reply is not a JSON object");
}

stepscope_status api_call_json(api_request *request, json_t **out, stepscope_error *error)
{
    transfer_reply reply = {0};
    stepscope_status status = api_call(request, &reply, error);
    if (status == STEPSCOPE_OK && out != NULL) {
        status = api_parse_reply(&reply, out, error);
    }
    transfer_reply_release(&reply);
    return status;
}

stepscope_status api_list(api_request *request, const char *key, size_t enough, json_t **out,
                          stepscope_error *error)
{
    json_t *items = json_array();
    json_t *page = NULL;
    stepscope_status status =
        items == NULL ? error_no_memory(error) : buffer_status(&request->url, error);
    for (bool more = true; more && status == STEPSCOPE_OK;) {
        api_request next = *request;
        next.url = (buffer){0};
        buffer_append_text(&next.url, buffer_text(&request->url));
        json_t *previous = page;
        const char *token = json_member_text(previous, "nextPageToken");
        if (previous != NULL) {
            buffer_append_text(&next.url, "&pageToken=");
            text_append_url_encoded(&next.url, span_of(token));
        }
        page = NULL;
        status = api_call_json(&next, &page, error);
        json_t *found = json_object_get(page, key);
        if (json_is_array(found) && json_array_extend(items, found) != 0) {
            status = error_no_memory(error);
        }
        const char *next_token = json_member_text(page, "nextPageToken");
        more = next_token[0] != '\0' && (enough == 0 || json_array_size(items) < enough);
        if (more && strcmp(next_token, token) == 0) {
            status =
                error_set(error, STEPSCOPE_BAD_DATA, "the server repeats one page of the list");
        }
        json_decref(previous);
    }
    json_decref(page);
    buffer_release(&request->url);
    *out = status == STEPSCOPE_OK ? json_incref(items) : NULL;
    json_decref(items);
    return status;
}
