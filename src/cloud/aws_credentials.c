#include "cloud/aws_credentials.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "cloud/aws_issuers.h"

#include <pthread.h>
#include <stdio.h>

static span variable(const char *name)
{
    return span_of(text_from_environment(name));
}

static stepscope_status from_variables(aws_key *out, stepscope_error *error)
{
    return aws_key_set(out, variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                       variable("AWS_SESSION_TOKEN"), error);
}

static stepscope_status from_named_source(span source, aws_key *out, stepscope_error *error)
{
    return span_is(source, "Environment")           ? from_variables(out, error)
           : span_is(source, "EcsContainer")        ? aws_ask_container(out, error)
           : span_is(source, "Ec2InstanceMetadata") ? aws_ask_instance(out, error)
                                                    : error_set(error, STEPSCOPE_DENIED,
                                                                "role_arn needs a source_profile, "
                                                                "a known credential_source or a "
                                                                "web_identity_token_file");
}

/* NULL if the profile needs no program and no person to sign in. */
static const char *unsupported_key(const aws_settings *settings, span profile)
{
    static const char *const KEYS[] = {"sso_session", "sso_start_url", "login_session",
                                       "credential_process", "mfa_serial"};
    for (size_t i = 0; i < ARRAY_COUNT(KEYS); i++) {
        if (aws_profile_value(settings, profile, KEYS[i]).size > 0) {
            return KEYS[i];
        }
    }
    return NULL;
}

static stepscope_status from_profile(const aws_settings *settings, span profile, int depth,
                                     aws_key *out, stepscope_error *error)
{
    enum { MAX_DEPTH = 8 };
    span id = aws_profile_value(settings, profile, "aws_access_key_id");
    aws_role role = {aws_profile_value(settings, profile, "role_arn"),
                     aws_profile_value(settings, profile, "role_session_name"),
                     aws_profile_value(settings, profile, "external_id"),
                     aws_profile_value(settings, profile, "web_identity_token_file")};
    bool uses_own_key = id.size > 0 && (role.arn.size == 0 || depth > 0);
    const char *unsupported = uses_own_key ? NULL : unsupported_key(settings, profile);
    if (unsupported != NULL) {
        return error_set(error, STEPSCOPE_DENIED,
                         "%s is not supported: run `eval \"$(aws configure export-credentials "
                         "--format env)\"` first",
                         unsupported);
    }
    if (uses_own_key || role.arn.size == 0) {
        return aws_key_set(out, id, aws_profile_value(settings, profile, "aws_secret_access_key"),
                           aws_profile_value(settings, profile, "aws_session_token"), error);
    }
    if (depth == MAX_DEPTH) {
        return error_set(error, STEPSCOPE_DENIED, "source_profile leads in a circle");
    }
    span source = aws_profile_value(settings, profile, "source_profile");
    if (source.size > 0) {
        TRY(from_profile(settings, source, depth + 1, out, error));
    } else if (role.token_file.size == 0) {
        TRY(from_named_source(aws_profile_value(settings, profile, "credential_source"), out,
                              error));
    }
    return aws_assume_role(settings, role, out, error);
}

static stepscope_status find_key(const aws_settings *settings, aws_key *out, stepscope_error *error)
{
    span profile = span_of(settings->profile);
    aws_role web = {variable("AWS_ROLE_ARN"), variable("AWS_ROLE_SESSION_NAME"),
                    .token_file = variable("AWS_WEB_IDENTITY_TOKEN_FILE")};
    stepscope_status status = STEPSCOPE_OK;
    if (variable("AWS_ACCESS_KEY_ID").size > 0) {
        strcpy(out->origin, "AWS_ACCESS_KEY_ID");
        status = from_variables(out, error);
    } else if (web.token_file.size > 0) {
        strcpy(out->origin, "AWS_WEB_IDENTITY_TOKEN_FILE");
        status = web.arn.size > 0 ? aws_assume_role(settings, web, out, error)
                                  : error_set(error, STEPSCOPE_DENIED, "it needs AWS_ROLE_ARN");
    } else if (aws_profile_value(settings, profile, "aws_access_key_id").size > 0 ||
               aws_profile_value(settings, profile, "role_arn").size > 0 ||
               unsupported_key(settings, profile) != NULL) {
        snprintf(out->origin, sizeof out->origin, "the profile '%.60s'", settings->profile);
        status = from_profile(settings, profile, 0, out, error);
    } else if (aws_is_in_container()) {
        strcpy(out->origin, "the container's role");
        status = aws_ask_container(out, error);
    } else {
        strcpy(out->origin, "the instance's role");
        return aws_ask_instance(out, error) == STEPSCOPE_OK
                   ? STEPSCOPE_OK
                   : error_prefix(error, STEPSCOPE_DENIED,
                                  "no AWS credentials: set AWS_ACCESS_KEY_ID and "
                                  "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; the instance has none");
    }
    /* A token's file that is not found must not pass for an object that is not. */
    stepscope_status failure = status == STEPSCOPE_UNAVAILABLE ? status : STEPSCOPE_DENIED;
    return status == STEPSCOPE_OK ? status : error_prefix(error, failure, "%s", out->origin);
}

static struct {
    pthread_mutex_t lock;
    aws_key key;
    int64_t renew_at_unix_ns;
} current = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Also a key that never expires is looked up again, as its file may have been rewritten. */
static int64_t next_renewal_ns(const aws_key *key, int64_t now_ns)
{
    const int64_t margin_ns = 240 * NS_PER_SECOND;
    int64_t left_ns = key->expires_unix_ns - now_ns;
    return now_ns +
           (key->expires_unix_ns == 0 ? margin_ns : left_ns - MIN_OF(left_ns / 2, margin_ns));
}

stepscope_status aws_credentials_get(const aws_settings *settings, aws_key *key,
                                     stepscope_error *error)
{
    pthread_mutex_lock(&current.lock);
    int64_t now_ns = clock_unix_ns();
    bool is_refused = key->id[0] != '\0' && strcmp(key->id, current.key.id) == 0;
    stepscope_status status = STEPSCOPE_OK;
    if (is_refused || now_ns >= current.renew_at_unix_ns) {
        *key = (aws_key){0};
        status = find_key(settings, key, error);
        if (status == STEPSCOPE_OK) {
            current.key = *key;
            current.renew_at_unix_ns = next_renewal_ns(key, now_ns);
        } else if (!is_refused && now_ns < current.key.expires_unix_ns) {
            status = STEPSCOPE_OK;
        }
    }
    *key = current.key;
    pthread_mutex_unlock(&current.lock);
    return status;
}
