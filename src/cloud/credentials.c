#include "cloud/credentials.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cloud/backoff.h"
#include "cloud/gcloud.h"
#include "cloud/token.h"
#include "cloud/transfer.h"
#include "wire/json_tree.h"

#include <pthread.h>

#define NO_CREDENTIALS                                                                             \
    "no Google credentials: run `gcloud auth application-default login`, or set "                  \
    "GOOGLE_APPLICATION_CREDENTIALS"

typedef struct credentials_file {
    buffer path;
    json_t *contents; /* NULL where there is none, and the metadata server is asked. */
} credentials_file;

static void credentials_file_release(credentials_file *file)
{
    buffer_release(&file->path);
    json_decref(file->contents);
}

/* Read for every token, so that a rotated key is taken up. Release `file` in either case. */
static stepscope_status credentials_file_read(credentials_file *file, stepscope_error *error)
{
    const char *named = text_from_environment("GOOGLE_APPLICATION_CREDENTIALS");
    if (named != NULL) {
        buffer_append_text(&file->path, named);
    } else {
        gcloud_append_path(&file->path, "application_default_credentials.json");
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
    status = token_check_credentials(file->contents, error);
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

static struct {
    pthread_mutex_t lock;
    access_grant grant;
    int64_t renew_at_unix_ns; /* The wall clock, which also runs while a laptop sleeps. */
} current = {.lock = PTHREAD_MUTEX_INITIALIZER};

static stepscope_status keep_token(const credentials_file *file, const minted_token *token,
                                   stepscope_error *error)
{
    enum { EARLY_S = 225, LONGEST_S = 86400 };
    if (token->text.size >= sizeof current.grant.token) {
        return error_set(error, STEPSCOPE_BAD_DATA, "the reply holds no usable access_token");
    }
    int64_t life_s = MAX_OF(MIN_OF(token->life_s, LONGEST_S), 0);
    const char *quota = text_from_environment("GOOGLE_CLOUD_QUOTA_PROJECT");
    current.renew_at_unix_ns = clock_unix_ns() + (life_s - EARLY_S) * NS_PER_SECOND;
    text_copy(current.grant.token, sizeof current.grant.token, buffer_span(&token->text));
    text_copy(
        current.grant.quota_project, sizeof current.grant.quota_project,
        span_of(quota != NULL ? quota : json_member_text(file->contents, "quota_project_id")));
    return STEPSCOPE_OK;
}

static stepscope_status mint(credentials_file *file, minted_token *out, stepscope_error *error)
{
    if (file->contents != NULL) {
        stepscope_status status = token_mint(file->contents, out, error);
        return status == STEPSCOPE_OK ? status
                                      : error_prefix(error, status, "%s", buffer_text(&file->path));
    }
    transfer_reply reply = {0};
    stepscope_status status =
        ask_metadata("instance/service-accounts/default/token", &reply, error);
    if (status == STEPSCOPE_OK) {
        status = token_parse_reply(buffer_span(&reply.body), out, error);
    }
    transfer_reply_release(&reply);
    return status;
}

static stepscope_status renew(stepscope_error *error)
{
    credentials_file file = {0};
    minted_token token = {0};
    stepscope_status status = credentials_file_read(&file, error);
    status = status == STEPSCOPE_OK ? mint(&file, &token, error) : status;
    status = status == STEPSCOPE_OK ? keep_token(&file, &token, error) : status;
    buffer_release(&token.text);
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
    span account = token_account(file.contents);
    if (account.size > 0) {
        buffer_append(out, account.data, account.size);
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

/* A workload identity pool is "//iam.googleapis.com/projects/<number>/locations/...". */
static span project_in_file(const json_t *contents)
{
    const char *pool = strstr(json_member_text(contents, "audience"), "/projects/");
    span rest = span_of(pool == NULL ? NULL : pool + strlen("/projects/"));
    return pool == NULL ? span_of(json_member_text(contents, "project_id"))
                        : span_take_until(&rest, '/');
}

stepscope_status credentials_append_project(buffer *out, stepscope_error *error)
{
    static const char *const VARIABLES[] = {"GOOGLE_CLOUD_PROJECT", "CLOUD_ML_PROJECT_ID",
                                            "GCLOUD_PROJECT"};
    span project = SPAN("");
    for (size_t i = 0; i < ARRAY_COUNT(VARIABLES) && project.size == 0; i++) {
        project = span_of(text_from_environment(VARIABLES[i]));
    }
    credentials_file file = {0};
    transfer_reply reply = {0};
    if (project.size == 0 && credentials_file_read(&file, NULL) == STEPSCOPE_OK) {
        if (file.contents != NULL) {
            project = project_in_file(file.contents);
        } else if (ask_metadata("project/project-id", &reply, NULL) == STEPSCOPE_OK) {
            project = buffer_span(&reply.body);
        }
    }
    size_t size_before = out->size;
    buffer_append(out, project.data, project.size);
    if (project.size == 0) {
        gcloud_append_project(out);
    }
    transfer_reply_release(&reply);
    credentials_file_release(&file);
    return out->size > size_before || out->failed
               ? buffer_status(out, error)
               : error_set(error, STEPSCOPE_BAD_ARGUMENT,
                           "no project: give --project, set GOOGLE_CLOUD_PROJECT, or run `gcloud "
                           "config set project`");
}
