#include "cloud/credentials.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cloud/backoff.h"
#include "cloud/jwt.h"
#include "cloud/transfer.h"
#include "wire/json_tree.h"

#include <pthread.h>

#define NO_CREDENTIALS                                                                             \
    "no Google credentials: run `gcloud auth application-default login`, or set "                  \
    "GOOGLE_APPLICATION_CREDENTIALS"

typedef struct credentials_file {
    buffer path;
    json_t *contents; /* NULL where there is none, and the metadata server is asked. */
    bool is_service_account;
} credentials_file;

static void credentials_file_release(credentials_file *file)
{
    buffer_release(&file->path);
    json_decref(file->contents);
}

static stepscope_status check_fields(credentials_file *file, stepscope_error *error)
{
    static const char *const account_fields[] = {"client_email", "private_key", NULL};
    static const char *const user_fields[] = {"client_id", "client_secret", "refresh_token", NULL};
    const char *type = json_member_text(file->contents, "type");
    file->is_service_account = strcmp(type, "service_account") == 0;
    if (type[0] == '\0') {
        return error_set(error, STEPSCOPE_BAD_DATA, "not a JSON file of Google credentials");
    }
    if (!file->is_service_account && strcmp(type, "authorized_user") != 0) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "credentials of type '%s' are not supported, only service_account and "
                         "authorized_user",
                         type);
    }
    for (const char *const *field = file->is_service_account ? account_fields : user_fields;
         *field != NULL; field++) {
        if (json_member_text(file->contents, *field)[0] == '\0') {
            return error_set(error, STEPSCOPE_BAD_DATA, "%s is missing", *field);
        }
    }
    return STEPSCOPE_OK;
}

/* Read for every token, so that a rotated key is taken up. Release `file` in either case. */
static stepscope_status credentials_file_read(credentials_file *file, stepscope_error *error)
{
    const char *named = text_from_environment("GOOGLE_APPLICATION_CREDENTIALS");
    const char *config = text_from_environment("CLOUDSDK_CONFIG");
    if (named != NULL) {
        buffer_append_text(&file->path, named);
    } else {
        buffer_printf(&file->path, "%s%s/application_default_credentials.json",
                      config != NULL ? config : span_of(text_from_environment("HOME")).data,
                      config != NULL ? "" : "/.config/gcloud");
    }
    TRY(buffer_status(&file->path, error));
    const char *path = buffer_text(&file->path);
    buffer text = {0};
    stepscope_status status = file_read(path, 1 << 20, &text, error);
    file->contents = json_from_span(buffer_span(&text));
    buffer_release(&text);
    if (status == STEPSCOPE_NOT_FOUND && named == NULL) {
        return STEPSCOPE_OK;
    }
    if (status != STEPSCOPE_OK) {
        /* The variable is not quoted: it is a common slip to put the key itself there. */
        bool holds_json = path[strspn(path, " \n")] == '{';
        return holds_json ? error_set(error, STEPSCOPE_BAD_DATA,
                                      "GOOGLE_APPLICATION_CREDENTIALS must name a file")
                          : error_prefix(error, STEPSCOPE_BAD_DATA, "cannot read the credentials");
    }
    status = check_fields(file, error);
    return status == STEPSCOPE_OK ? status : error_prefix(error, status, "%s", path);
}

static stepscope_status ask_metadata(const char *path, transfer_reply *reply,
                                     stepscope_error *error)
{
    enum { TRIES = 5 };
    const char *host = text_from_environment("GCE_METADATA_HOST");
    host = host != NULL ? host : text_from_environment("GCE_METADATA_ROOT");
    if (host == NULL &&
        strcasecmp(span_of(text_from_environment("NO_GCE_CHECK")).data, "true") == 0) {
        return error_set(error, STEPSCOPE_DENIED, NO_CREDENTIALS);
    }
    buffer url = {0};
    buffer_printf(&url, "http://%s/computeMetadata/v1/%s",
                  host != NULL ? host : "metadata.google.internal", path);
    transfer_request request = {
        "GET", buffer_text(&url), {"Metadata-Flavor: Google"}, .is_link_local = true};
    stepscope_status status = STEPSCOPE_OK;
    backoff pauses = {0};
    int tries = 0;
    do {
        status = transfer_run(&request, reply, error);
        if (status == STEPSCOPE_OK && reply->code != 200) {
            status = error_set(error, error_failure(transfer_status_of(reply->code)), "HTTP %ld",
                               reply->code);
        }
    } while (++tries < TRIES && !reply->unknown_host && backoff_retries(&pauses, status));
    buffer_release(&url);
    return status == STEPSCOPE_OK
               ? status
               : error_prefix(error, STEPSCOPE_DENIED, NO_CREDENTIALS "; the metadata server");
}

static stepscope_status append_grant_form(const credentials_file *file, buffer *form,
                                          stepscope_error *error)
{
    if (file->is_service_account) {
        buffer_append_text(form, "grant_type=");
        text_append_url_encoded(form, SPAN("urn:ietf:params:oauth:grant-type:jwt-bearer"));
        buffer_append_text(form, "&assertion=");
        return jwt_append_assertion(file->contents, form, error);
    }
    static const char *const fields[] = {"client_id", "client_secret", "refresh_token"};
    buffer_append_text(form, "grant_type=refresh_token");
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        buffer_printf(form, "&%s=", fields[i]);
        text_append_url_encoded(form, span_of(json_member_text(file->contents, fields[i])));
    }
    return buffer_status(form, error);
}

static stepscope_status post_grant(const transfer_request *request, transfer_reply *reply,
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
    error_write(error, status, "no token was granted: HTTP %ld %s: %s", reply->code,
                json_member_text(refusal, "error"), json_member_text(refusal, "error_description"));
    json_decref(refusal);
    return status;
}

static stepscope_status ask_token_endpoint(credentials_file *file, transfer_reply *reply,
                                           stepscope_error *error)
{
    buffer url = {0};
    buffer form = {0};
    span endpoint = transfer_endpoint("STEPSCOPE_OAUTH_ENDPOINT");
    const char *own = json_member_text(file->contents, "token_uri");
    if (endpoint.size > 0) {
        buffer_printf(&url, "%.*s/token", SPAN_PRINT(endpoint));
    } else {
        buffer_append_text(&url, own[0] != '\0' ? own : "https://oauth2.googleapis.com/token");
    }
    stepscope_status status = append_grant_form(file, &form, error);
    transfer_request request = {"POST", buffer_text(&url), .body = buffer_span(&form),
                                .holds_secret = true};
    if (status == STEPSCOPE_OK) {
        backoff pauses = {0};
        while (backoff_retries(&pauses, status = post_grant(&request, reply, error))) {
        }
    }
    buffer_release(&url);
    buffer_release(&form);
    return status == STEPSCOPE_OK ? status
                                  : error_prefix(error, status, "%s", buffer_text(&file->path));
}

static struct {
    pthread_mutex_t lock;
    access_grant grant;
    int64_t renew_at_unix_ns; /* The wall clock, which also runs while a laptop sleeps. */
} current = {.lock = PTHREAD_MUTEX_INITIALIZER};

static stepscope_status keep_token(const credentials_file *file, span reply, stepscope_error *error)
{
    enum { EARLY_S = 225, LONGEST_S = 86400 };
    json_t *granted = json_from_span(reply);
    span token = span_of(json_member_text(granted, "access_token"));
    bool usable = token.size > 0 && token.size < sizeof current.grant.token;
    if (usable) {
        int64_t life_s = json_member_int(granted, "expires_in");
        life_s = MAX_OF(MIN_OF(life_s, LONGEST_S), 0);
        current.renew_at_unix_ns = clock_unix_ns() + (life_s - EARLY_S) * NS_PER_SECOND;
        text_copy(current.grant.token, sizeof current.grant.token, token);
        text_copy(current.grant.quota_project, sizeof current.grant.quota_project,
                  span_of(json_member_text(file->contents, "quota_project_id")));
    }
    json_decref(granted);
    return usable ? STEPSCOPE_OK
                  : error_set(error, STEPSCOPE_BAD_DATA, "the reply holds no usable access_token");
}

static stepscope_status renew(stepscope_error *error)
{
    credentials_file file = {0};
    transfer_reply reply = {0};
    stepscope_status status = credentials_file_read(&file, error);
    if (status == STEPSCOPE_OK) {
        status = file.contents != NULL
                     ? ask_token_endpoint(&file, &reply, error)
                     : ask_metadata("instance/service-accounts/default/token", &reply, error);
    }
    if (status == STEPSCOPE_OK) {
        status = keep_token(&file, buffer_span(&reply.body), error);
    }
    transfer_reply_release(&reply);
    credentials_file_release(&file);
    return status;
}

stepscope_status credentials_grant(access_grant *grant, stepscope_error *error)
{
    pthread_mutex_lock(&current.lock);
    bool stale = clock_unix_ns() >= current.renew_at_unix_ns ||
                 strcmp(grant->token, current.grant.token) == 0;
    stepscope_status status = stale ? renew(error) : STEPSCOPE_OK;
    *grant = current.grant;
    pthread_mutex_unlock(&current.lock);
    return status;
}

void credentials_append_identity(buffer *out)
{
    credentials_file file = {0};
    transfer_reply reply = {0};
    (void)credentials_file_read(&file, NULL);
    const char *account =
        json_member_text(file.contents, file.is_service_account ? "client_email" : "account");
    if (account[0] != '\0') {
        buffer_append_text(out, account);
    } else if (file.contents != NULL) {
        buffer_printf(out, "the user of %s", buffer_text(&file.path));
    } else if (ask_metadata("instance/service-accounts/default/email", &reply, NULL) ==
               STEPSCOPE_OK) {
        buffer_append_text(out, buffer_text(&reply.body));
    } else {
        buffer_append_text(out, "this machine's service account");
    }
    transfer_reply_release(&reply);
    credentials_file_release(&file);
}

stepscope_status credentials_append_project(buffer *out, stepscope_error *error)
{
    const char *project = text_from_environment("GOOGLE_CLOUD_PROJECT");
    project = project != NULL ? project : text_from_environment("CLOUD_ML_PROJECT_ID");
    credentials_file file = {0};
    transfer_reply reply = {0};
    if (project == NULL && credentials_file_read(&file, NULL) == STEPSCOPE_OK) {
        if (file.contents != NULL) {
            project = json_member_text(file.contents,
                                       file.is_service_account ? "project_id" : "quota_project_id");
        } else if (ask_metadata("project/project-id", &reply, NULL) == STEPSCOPE_OK) {
            project = buffer_text(&reply.body);
        }
    }
    bool found = span_of(project).size > 0;
    buffer_append_text(out, span_of(project).data);
    transfer_reply_release(&reply);
    credentials_file_release(&file);
    return found ? buffer_status(out, error)
                 : error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "no project: give --project, or set GOOGLE_CLOUD_PROJECT");
}
