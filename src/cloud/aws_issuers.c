#include "cloud/aws_issuers.h"

#include "base/file.h"
#include "base/text.h"
#include "cloud/backoff.h"
#include "cloud/encoding.h"
#include "cloud/xml.h"

#include <limits.h>
#include <strings.h>

#define RELATIVE_URI "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI"
#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

stepscope_status aws_key_set(aws_key *out, span id, span secret, span token, stepscope_error *error)
{
    if (id.size == 0 || secret.size == 0) {
        return error_set(error, STEPSCOPE_DENIED, "the key lacks its %s",
                         id.size == 0 ? "id" : "secret");
    }
    if (id.size >= sizeof out->id || secret.size >= sizeof out->secret ||
        token.size >= sizeof out->token) {
        return error_set(error, STEPSCOPE_DENIED, "the key is too long to be one of AWS's");
    }
    text_copy(out->id, sizeof out->id, id);
    text_copy(out->secret, sizeof out->secret, secret);
    text_copy(out->token, sizeof out->token, token);
    out->expires_unix_ns = 0;
    return STEPSCOPE_OK;
}

static stepscope_status take_key(const json_t *fields, const char *token_name, aws_key *out,
                                 stepscope_error *error)
{
    TRY(aws_key_set(out, span_of(json_member_text(fields, "AccessKeyId")),
                    span_of(json_member_text(fields, "SecretAccessKey")),
                    span_of(json_member_text(fields, token_name)), error));
    out->expires_unix_ns = rfc3339_to_unix_ns(json_member_text(fields, "Expiration"));
    return STEPSCOPE_OK;
}

static stepscope_status take_json_key(const transfer_reply *reply, aws_key *out,
                                      stepscope_error *error)
{
    json_t *fields = json_from_span(buffer_span(&reply->body));
    stepscope_status status = take_key(fields, "Token", out, error);
    json_decref(fields);
    return status;
}

/* Where nothing answers at all there is no such service, so only its refusals are tried again. */
static stepscope_status ask_nearby(const transfer_request *request, transfer_reply *reply,
                                   stepscope_error *error)
{
    enum { TRIES = 5 };
    stepscope_status status = STEPSCOPE_OK;
    backoff pauses = {0};
    int tries = 0;
    do {
        TRY(transfer_run(request, reply, error));
        if (reply->code == 200) {
            return STEPSCOPE_OK;
        }
        status = error_failure(transfer_status_of(reply->code));
        error_write(error, status, "HTTP %ld", reply->code);
    } while (++tries < TRIES && backoff_retries(&pauses, status));
    return status;
}

static stepscope_status read_token_file(span name, buffer *out, stepscope_error *error)
{
    char path[PATH_MAX];
    text_copy(path, sizeof path, name);
    return file_read(path, 1 << 16, out, error);
}

bool aws_is_in_container(void)
{
    return text_from_environment(RELATIVE_URI) != NULL || text_from_environment(FULL_URI) != NULL;
}

stepscope_status aws_ask_container(aws_key *out, stepscope_error *error)
{
    /* The only hosts but loopback that AWS's tools ask without TLS. */
    static const char *const AGENTS[] = {"http://169.254.170.2/", "http://169.254.170.23/",
                                         "http://[fd00:ec2::23]/", NULL};
    const char *relative = text_from_environment(RELATIVE_URI);
    const char *file = text_from_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    buffer url = {0};
    buffer token = {0};
    buffer header = {0};
    transfer_reply reply = {0};
    buffer_printf(&url, "%s%s", relative != NULL ? "http://169.254.170.2" : "",
                  relative != NULL ? relative : span_of(text_from_environment(FULL_URI)).data);
    stepscope_status status = STEPSCOPE_OK;
    if (file != NULL) {
        status = read_token_file(span_of(file), &token, error);
    } else {
        buffer_append_text(
            &token, span_of(text_from_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN")).data);
    }
    if (token.size > 0) {
        buffer_printf(&header, "Authorization: %.*s",
                      SPAN_PRINT(without_blanks_around(buffer_span(&token))));
    }
    transfer_request request = {"GET",
                                buffer_text(&url),
                                {buffer_text(&header)},
                                .is_link_local = true,
                                .holds_secret = true};
    for (size_t i = 0; AGENTS[i] != NULL; i++) {
        request.holds_secret &= !span_starts_with(buffer_span(&url), AGENTS[i]);
    }
    status = status == STEPSCOPE_OK ? ask_nearby(&request, &reply, error) : status;
    status = status == STEPSCOPE_OK ? take_json_key(&reply, out, error) : status;
    buffer_release(&url);
    buffer_release(&token);
    buffer_release(&header);
    transfer_reply_release(&reply);
    return status;
}

static stepscope_status ask_instance_for(const char *method, const char *path, span name,
                                         const char *header, transfer_reply *reply,
                                         stepscope_error *error)
{
    span base = transfer_endpoint("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    base = base.size > 0 ? base : SPAN("http://169.254.169.254");
    buffer url = {0};
    buffer_printf(&url, "%.*s%s%.*s", SPAN_PRINT(base), path, SPAN_PRINT(name));
    transfer_request request = {method, buffer_text(&url), {header}, .is_link_local = true};
    stepscope_status status = ask_nearby(&request, reply, error);
    buffer_release(&url);
    return status;
}

stepscope_status aws_ask_instance(aws_key *out, stepscope_error *error)
{
    if (strcasecmp(span_of(text_from_environment("AWS_EC2_METADATA_DISABLED")).data, "true") == 0) {
        return error_set(error, STEPSCOPE_DENIED, "AWS_EC2_METADATA_DISABLED is set");
    }
    transfer_reply reply = {0};
    buffer header = {0};
    stepscope_status status =
        ask_instance_for("PUT", "/latest/api/token", SPAN(""),
                         "X-aws-ec2-metadata-token-ttl-seconds: 300", &reply, error);
    buffer_printf(&header, "X-aws-ec2-metadata-token: %s", buffer_text(&reply.body));
    if (status == STEPSCOPE_OK) {
        status = ask_instance_for("GET", ROLES_PATH, SPAN(""), buffer_text(&header), &reply, error);
    }
    if (status == STEPSCOPE_OK) {
        span roles = buffer_span(&reply.body);
        status = ask_instance_for("GET", ROLES_PATH, span_take_until(&roles, '\n'),
                                  buffer_text(&header), &reply, error);
    }
    status = status == STEPSCOPE_OK ? take_json_key(&reply, out, error) : status;
    buffer_release(&header);
    transfer_reply_release(&reply);
    return status;
}

static void add_field(buffer *form, const char *name, span value)
{
    if (value.size > 0) {
        buffer_printf(form, "&%s=", name);
        text_append_url_encoded(form, value);
    }
}

static stepscope_status write_form(aws_role role, buffer *form, stepscope_error *error)
{
    bool is_web = role.token_file.size > 0;
    buffer token = {0};
    stepscope_status status =
        is_web ? read_token_file(role.token_file, &token, error) : STEPSCOPE_OK;
    buffer_printf(form, "Version=2011-06-15&Action=AssumeRole%s", is_web ? "WithWebIdentity" : "");
    add_field(form, "RoleArn", role.arn);
    add_field(form, "RoleSessionName",
              role.session_name.size > 0 ? role.session_name : SPAN("stepscope"));
    add_field(form, "ExternalId", role.external_id);
    add_field(form, "WebIdentityToken", without_blanks_around(buffer_span(&token)));
    buffer_release(&token);
    return status == STEPSCOPE_OK ? buffer_status(form, error) : status;
}

static const json_t *credentials_in(const json_t *tree, bool is_web)
{
    const json_t *response =
        json_object_get(tree, is_web ? "AssumeRoleWithWebIdentityResponse" : "AssumeRoleResponse");
    return json_object_get(
        json_object_get(response, is_web ? "AssumeRoleWithWebIdentityResult" : "AssumeRoleResult"),
        "Credentials");
}

stepscope_status aws_assume_role(const aws_settings *settings, aws_role role, aws_key *key,
                                 stepscope_error *error)
{
    bool is_web = role.token_file.size > 0;
    buffer url = {0};
    buffer form = {0};
    span custom = aws_custom_endpoint(settings, "sts");
    buffer_printf(&url, "%s%.*s", custom.size > 0 ? "" : "https://", SPAN_PRINT(custom));
    if (custom.size == 0) {
        aws_append_host(&url, "sts", aws_region(settings));
    }
    buffer_append_char(&url, '/');
    stepscope_status status = write_form(role, &form, error);
    aws_request request = {
        .method = "POST",
        .service = "sts",
        .region = aws_region(settings),
        .url = buffer_text(&url),
        .body = buffer_span(&form),
        .holds_secret = true, /* The reply does. */
        .authorities = aws_setting(settings, "AWS_CA_BUNDLE", "ca_bundle"),
    };
    transfer_reply reply = {0};
    if (is_web) {
        key->id[0] = '\0';
    }
    if (status == STEPSCOPE_OK) {
        backoff pauses = {0};
        do {
            status = aws_send(&request, key, &reply, &(aws_fault){0}, error);
        } while (backoff_retries(&pauses, status));
    }
    if (status == STEPSCOPE_OK) {
        json_t *tree = xml_to_tree(buffer_span(&reply.body));
        status = take_key(credentials_in(tree, is_web), "SessionToken", key, error);
        json_decref(tree);
    }
    buffer_release(&url);
    buffer_release(&form);
    transfer_reply_release(&reply);
    return status == STEPSCOPE_OK
               ? status
               : error_prefix(error, status, "cannot assume %.*s", SPAN_PRINT(role.arn));
}
