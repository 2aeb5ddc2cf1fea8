#include "cloud/aws_settings.h"

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "cloud/ini.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct section_name {
    char text[AWS_NAME_CAPACITY + 16];
} section_name;

static section_name section_of(const char *prefix, span name)
{
    section_name section;
    snprintf(section.text, sizeof section.text, "%s%.*s", prefix, SPAN_PRINT(name));
    return section;
}

static section_name config_section(const aws_settings *settings, span profile)
{
    section_name full = section_of("profile ", profile);
    bool is_bare =
        span_is(profile, "default") && !ini_has_section(buffer_span(&settings->config), full.text);
    return is_bare ? section_of("", profile) : full;
}

static stepscope_status read_file(const char *variable, const char *name, buffer *out,
                                  stepscope_error *error)
{
    const char *named = text_from_environment(variable);
    const char *home = span_of(text_from_environment("HOME")).data;
    char *path = named == NULL                  ? text_format("%s/.aws/%s", home, name)
                 : strncmp(named, "~/", 2) == 0 ? text_format("%s%s", home, named + 1)
                                                : text_format("%s", named);
    stepscope_status status =
        path == NULL ? error_no_memory(error) : file_read(path, 1 << 20, out, error);
    free(path);
    /* A container's user may have a home that is not its own. */
    bool is_absent = status == STEPSCOPE_NOT_FOUND || (status == STEPSCOPE_DENIED && named == NULL);
    return is_absent ? STEPSCOPE_OK : status;
}

stepscope_status aws_settings_read(aws_settings *out, stepscope_error *error)
{
    const char *named = text_from_environment("AWS_PROFILE");
    named = named != NULL ? named : text_from_environment("AWS_DEFAULT_PROFILE");
    *out = (aws_settings){.profile = named != NULL ? named : "default"};
    TRY(read_file("AWS_CONFIG_FILE", "config", &out->config, error));
    TRY(read_file("AWS_SHARED_CREDENTIALS_FILE", "credentials", &out->credentials, error));
    if (named != NULL && !ini_has_section(buffer_span(&out->credentials), named) &&
        !ini_has_section(buffer_span(&out->config), config_section(out, span_of(named)).text)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "AWS's profile '%.60s' is in neither its config nor its credentials file",
                         named);
    }
    if (!aws_is_region(aws_region(out))) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "'%.*s' is no region: see AWS_REGION, and the profile's `region`",
                         SPAN_PRINT(aws_region(out)));
    }
    return STEPSCOPE_OK;
}

void aws_settings_release(aws_settings *settings)
{
    buffer_release(&settings->config);
    buffer_release(&settings->credentials);
}

span aws_profile_value(const aws_settings *settings, span profile, const char *key)
{
    span value = ini_value(buffer_span(&settings->credentials), section_of("", profile).text, key);
    return value.size > 0 ? value
                          : ini_value(buffer_span(&settings->config),
                                      config_section(settings, profile).text, key);
}

span aws_setting(const aws_settings *settings, const char *variable, const char *key)
{
    span value = span_of(text_from_environment(variable));
    return value.size > 0 ? value : aws_profile_value(settings, span_of(settings->profile), key);
}

span aws_region(const aws_settings *settings)
{
    span region = span_of(text_from_environment("AWS_REGION"));
    region = region.size > 0 ? region : aws_setting(settings, "AWS_DEFAULT_REGION", "region");
    return region.size > 0 ? region : SPAN("us-east-1");
}

bool aws_is_region(span text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!isalnum((unsigned char)text.data[i]) && text.data[i] != '-' && text.data[i] != '_') {
            return false;
        }
    }
    return text.size > 0 && text.size < AWS_NAME_CAPACITY;
}

span aws_custom_endpoint(const aws_settings *settings, const char *service)
{
    span profile = span_of(settings->profile);
    span services = aws_profile_value(settings, profile, "services");
    const span choices[] = {
        span_of(text_from_environment(strcmp(service, "s3") == 0 ? "AWS_ENDPOINT_URL_S3"
                                                                 : "AWS_ENDPOINT_URL_STS")),
        span_of(text_from_environment("AWS_ENDPOINT_URL")),
        ini_nested_value(buffer_span(&settings->config), section_of("services ", services).text,
                         service, "endpoint_url"),
        aws_profile_value(settings, profile, "endpoint_url"),
    };
    for (size_t i = 0; i < ARRAY_COUNT(choices); i++) {
        if (choices[i].size > 0) {
            return span_without_end_slashes(choices[i]);
        }
    }
    return SPAN("");
}

void aws_append_host(buffer *out, const char *service, span region)
{
    buffer_printf(out, "%s.%.*s.amazonaws.com%s", service, SPAN_PRINT(region),
                  span_starts_with(region, "cn-") ? ".cn" : "");
}

span aws_s3_addressing_style(const aws_settings *settings)
{
    return ini_nested_value(buffer_span(&settings->config),
                            config_section(settings, span_of(settings->profile)).text, "s3",
                            "addressing_style");
}
