#include "cloud/token.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cloud/backoff.h"
#include "cloud/encoding.h"
#include "cloud/jwt.h"
#include "cloud/transfer.h"
#include "wire/json_writer.h"

#define IMPERSONATION_URL "service_account_impersonation_url"
#define SCOPE "https://www.googleapis.com/auth/cloud-platform"

/* A request for a token, and its reply. */
typedef struct exchange {
    buffer url;
    buffer body;
    buffer authorization;
    bool is_json;
    transfer_reply reply;
} exchange;

static void exchange_release(exchange *self)
{
    buffer_release(&self->url);
    buffer_release(&self->body);
    buffer_release(&self->authorization);
    transfer_reply_release(&self->reply);
}

static void add_field(exchange *self, const char *name, span value)
{
    buffer_printf(&self->body, "%s%s=", self->body.size > 0 ? "&" : "", name);
    text_append_url_encoded(&self->body, value);
}

static void copy_field(exchange *self, const json_t *credentials, const char *name)
{
    add_field(self, name, span_of(json_member_text(credentials, name)));
}

/* STEPSCOPE_OAUTH_ENDPOINT takes the place of whichever host the file names. */
static void set_url(exchange *self, const char *own, const char *usual)
{
    const char *url = own[0] != '\0' ? own : usual;
    span endpoint = transfer_endpoint("STEPSCOPE_OAUTH_ENDPOINT");
    const char *host = strstr(url, "://");
    const char *path = host == NULL ? NULL : strchr(host + strlen("://"), '/');
    buffer_printf(&self->url, "%.*s%s", SPAN_PRINT(endpoint),
                  endpoint.size > 0 ? span_of(path).data : url);
}

static stepscope_status send_once(const transfer_request *request, transfer_reply *reply,
                                  stepscope_error *error)
{
    TRY(transfer_run(request, reply, error));
    if (reply->code == 200) {
        return STEPSCOPE_OK;
    }
    stepscope_status status = transfer_status_of(reply->code) == STEPSCOPE_UNAVAILABLE
                                  ? STEPSCOPE_UNAVAILABLE
                                  : STEPSCOPE_DENIED;
    json_t *refusal = json_from_span(buffer_span(&reply->body));
    const json_t *detail = json_object_get(refusal, "error");
    bool is_oauth = !json_is_object(detail);
    error_write(error, status, "no token was granted: HTTP %ld %s: %s", reply->code,
                is_oauth ? json_member_text(refusal, "error") : json_member_text(detail, "status"),
                is_oauth ? json_member_text(refusal, "error_description")
                         : json_member_text(detail, "message"));
    json_decref(refusal);
    return status;
}

static stepscope_status send_patiently(const transfer_request *request, transfer_reply *reply,
                                       stepscope_error *error)
{
    stepscope_status status = STEPSCOPE_OK;
    backoff pauses = {0};
    while (backoff_retries(&pauses, status = send_once(request, reply, error))) {
    }
    return status;
}

static stepscope_status post(exchange *self, stepscope_error *error)
{
    transfer_request request = {
        "POST",
        buffer_text(&self->url),
        {buffer_text(&self->authorization), self->is_json ? "Content-Type: application/json" : ""},
        buffer_span(&self->body),
        .holds_secret = true};
    return self->url.failed || self->body.failed || self->authorization.failed
               ? error_no_memory(error)
               : send_patiently(&request, &self->reply, error);
}

static stepscope_status ask_as_account(const json_t *credentials, exchange *self,
                                       stepscope_error *error)
{
    set_url(self, json_member_text(credentials, "token_uri"),
            "https://oauth2.googleapis.com/token");
    add_field(self, "grant_type", SPAN("urn:ietf:params:oauth:grant-type:jwt-bearer"));
    add_field(self, "assertion", SPAN(""));
    TRY(jwt_append_assertion(credentials, &self->body, error));
    return post(self, error);
}

static stepscope_status ask_as_user(const json_t *credentials, exchange *self,
                                    stepscope_error *error)
{
    set_url(self, json_member_text(credentials, "token_uri"),
            "https://oauth2.googleapis.com/token");
    add_field(self, "grant_type", SPAN("refresh_token"));
    copy_field(self, credentials, "client_id");
    copy_field(self, credentials, "client_secret");
    copy_field(self, credentials, "refresh_token");
    return post(self, error);
}

static stepscope_status post_to_token_service(const json_t *credentials, exchange *self,
                                              stepscope_error *error)
{
    set_url(self, json_member_text(credentials, "token_url"),
            "https://sts.googleapis.com/v1/token");
    if (json_member_text(credentials, "client_id")[0] != '\0') {
        buffer client = {0};
        buffer_printf(&client, "%s:%s", json_member_text(credentials, "client_id"),
                      json_member_text(credentials, "client_secret"));
        buffer_append_text(&self->authorization, "Authorization: Basic ");
        base64_append(&self->authorization, buffer_span(&client), BASE64_PADDED);
        self->authorization.failed |= client.failed;
        buffer_release(&client);
    }
    return post(self, error);
}

static stepscope_status ask_as_external_user(const json_t *credentials, exchange *self,
                                             stepscope_error *error)
{
    add_field(self, "grant_type", SPAN("refresh_token"));
    copy_field(self, credentials, "refresh_token");
    return post_to_token_service(credentials, self, error);
}

static stepscope_status fetch_subject(const json_t *origin, transfer_reply *reply,
                                      stepscope_error *error)
{
    transfer_request request = {"GET", json_member_text(origin, "url")};
    buffer lines[TRANSFER_MAX_HEADERS] = {0};
    json_t *headers = json_object_get(origin, "headers");
    size_t count = 0;
    for (void *at = json_object_iter(headers); at != NULL && count < TRANSFER_MAX_HEADERS;
         at = json_object_iter_next(headers, at), count++) {
        const char *name = json_object_iter_key(at);
        buffer_printf(&lines[count], "%s: %s", name, json_member_text(headers, name));
        request.headers[count] = buffer_text(&lines[count]);
    }
    stepscope_status status =
        count < json_object_size(headers)
            ? error_set(error, STEPSCOPE_BAD_DATA, "over %d headers", TRANSFER_MAX_HEADERS)
            : send_patiently(&request, reply, error);
    for (size_t i = 0; i < count; i++) {
        buffer_release(&lines[i]);
    }
    return status;
}

/* What another identity provider has said of us, such as a Kubernetes service account's token. */
static stepscope_status add_subject(const json_t *origin, exchange *self, stepscope_error *error)
{
    const char *path = json_member_text(origin, "file");
    if (json_object_get(origin, "environment_id") != NULL ||
        (path[0] == '\0' && json_member_text(origin, "url")[0] == '\0')) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "only a file or a url is supported, and not AWS, an executable or a "
                         "certificate");
    }
    TRY(path[0] != '\0' ? file_read(path, 1 << 20, &self->reply.body, error)
                        : fetch_subject(origin, &self->reply, error));
    const json_t *format = json_object_get(origin, "format");
    span subject = without_blanks_around(buffer_span(&self->reply.body));
    json_t *parsed = NULL;
    if (strcmp(json_member_text(format, "type"), "json") == 0) {
        parsed = json_from_span(subject);
        subject =
            span_of(json_member_text(parsed, json_member_text(format, "subject_token_field_name")));
    }
    add_field(self, "subject_token", subject);
    json_decref(parsed);
    return subject.size > 0 ? STEPSCOPE_OK
                            : error_set(error, STEPSCOPE_BAD_DATA, "it gave no token");
}

static stepscope_status ask_as_external_account(const json_t *credentials, exchange *self,
                                                stepscope_error *error)
{
    add_field(self, "grant_type", SPAN("urn:ietf:params:oauth:grant-type:token-exchange"));
    add_field(self, "requested_token_type", SPAN("urn:ietf:params:oauth:token-type:access_token"));
    add_field(self, "scope", SPAN(SCOPE));
    copy_field(self, credentials, "audience");
    copy_field(self, credentials, "subject_token_type");
    stepscope_status status =
        add_subject(json_object_get(credentials, "credential_source"), self, error);
    if (status != STEPSCOPE_OK) {
        return error_prefix(error, status == STEPSCOPE_NOT_FOUND ? STEPSCOPE_BAD_DATA : status,
                            "credential_source");
    }
    const char *payer = json_member_text(credentials, "workforce_pool_user_project");
    if (payer[0] != '\0' && json_member_text(credentials, "client_id")[0] == '\0') {
        buffer options = {0};
        json_writer json = {&options};
        json_begin_object(&json, NULL);
        json_write_text(&json, "userProject", payer);
        json_end_object(&json);
        add_field(self, "options", buffer_span(&options));
        self->body.failed |= options.failed;
        buffer_release(&options);
    }
    return post_to_token_service(credentials, self, error);
}

typedef struct credentials_type {
    const char *name;
    const char *fields[4];
    stepscope_status (*ask)(const json_t *credentials, exchange *self, stepscope_error *error);
} credentials_type;

static const credentials_type TYPES[] = {
    {"service_account", {"client_email", "private_key"}, ask_as_account},
    {"authorized_user", {"client_id", "client_secret", "refresh_token"}, ask_as_user},
    {"external_account", {"audience", "subject_token_type"}, ask_as_external_account},
    {"external_account_authorized_user", {"refresh_token", "token_url"}, ask_as_external_user},
};

/* Those that prove who we are, before any impersonation. */
static const json_t *source_of(const json_t *credentials)
{
    return strcmp(json_member_text(credentials, "type"), "impersonated_service_account") == 0
               ? json_object_get(credentials, "source_credentials")
               : credentials;
}

static const credentials_type *type_of(const json_t *credentials)
{
    for (size_t i = 0; i < ARRAY_COUNT(TYPES); i++) {
        if (strcmp(TYPES[i].name, json_member_text(credentials, "type")) == 0) {
            return &TYPES[i];
        }
    }
    return NULL;
}

stepscope_status token_check_credentials(const json_t *credentials, stepscope_error *error)
{
    const json_t *source = source_of(credentials);
    const char *name = json_member_text(source, "type");
    const credentials_type *type = type_of(source);
    if (source != credentials && (name[0] == '\0' || token_account(credentials).size == 0)) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "impersonation needs source_credentials and " IMPERSONATION_URL);
    }
    if (type == NULL) {
        return name[0] == '\0'
                   ? error_set(error, STEPSCOPE_BAD_DATA, "not a JSON file of Google credentials")
                   : error_set(error, STEPSCOPE_BAD_DATA,
                               "credentials of type '%s' are not supported", name);
    }
    for (const char *const *field = type->fields; *field != NULL; field++) {
        if (json_member_text(source, *field)[0] == '\0') {
            return error_set(error, STEPSCOPE_BAD_DATA, "%s is missing", *field);
        }
    }
    return STEPSCOPE_OK;
}

stepscope_status token_parse_reply(span reply, minted_token *out, stepscope_error *error)
{
    json_t *granted = json_from_span(reply);
    const char *expiry = json_member_text(granted, "expireTime");
    out->text.size = 0;
    buffer_append_text(
        &out->text, json_member_text(granted, expiry[0] != '\0' ? "accessToken" : "access_token"));
    out->life_s = expiry[0] != '\0' ? (rfc3339_to_unix_ns(expiry) - clock_unix_ns()) / NS_PER_SECOND
                                    : json_member_int(granted, "expires_in");
    json_decref(granted);
    return out->text.size > 0
               ? buffer_status(&out->text, error)
               : error_set(error, STEPSCOPE_BAD_DATA, "the reply holds no usable access_token");
}

/* Trades `token` for one of the service account that the credentials name, if they name one. */
static stepscope_status impersonate(const json_t *credentials, minted_token *token,
                                    stepscope_error *error)
{
    const char *url = json_member_text(credentials, IMPERSONATION_URL);
    if (url[0] == '\0') {
        return STEPSCOPE_OK;
    }
    exchange self = {.is_json = true};
    set_url(&self, url, "");
    buffer_printf(&self.authorization, "Authorization: Bearer %s", buffer_text(&token->text));
    json_t *body = json_pack("{s:[s],s:s,s:O*}", "scope", SCOPE, "lifetime", "3600s", "delegates",
                             json_object_get(credentials, "delegates"));
    self.body.failed = body == NULL;
    json_append_to(&self.body, body);
    json_decref(body);
    stepscope_status status = post(&self, error);
    if (status == STEPSCOPE_OK) {
        status = token_parse_reply(buffer_span(&self.reply.body), token, error);
    } else if (status == STEPSCOPE_DENIED) {
        span account = token_account(credentials);
        error_write_prefix(error, "impersonating %.*s needs roles/iam.%s on it",
                           SPAN_PRINT(account),
                           source_of(credentials) == credentials ? "workloadIdentityUser"
                                                                 : "serviceAccountTokenCreator");
    }
    exchange_release(&self);
    return status;
}

stepscope_status token_mint(const json_t *credentials, minted_token *out, stepscope_error *error)
{
    TRY(token_check_credentials(credentials, error));
    const json_t *source = source_of(credentials);
    exchange self = {0};
    stepscope_status status = type_of(source)->ask(source, &self, error);
    if (status == STEPSCOPE_OK) {
        status = token_parse_reply(buffer_span(&self.reply.body), out, error);
    }
    exchange_release(&self);
    TRY(status);
    TRY(impersonate(source, out, error));
    return source == credentials ? STEPSCOPE_OK : impersonate(credentials, out, error);
}

span token_account(const json_t *credentials)
{
    /* ".../serviceAccounts/<account>:generateAccessToken" */
    span call = span_after_last(span_of(json_member_text(credentials, IMPERSONATION_URL)), '/');
    span account = span_take_until(&call, ':');
    account = account.size > 0 ? account : span_of(json_member_text(credentials, "client_email"));
    return account.size > 0 ? account : span_of(json_member_text(credentials, "account"));
}
