/* What AWS's variables and its two files of profiles say, read as AWS's tools read them. */
#pragma once

#include "base/buffer.h"

enum { AWS_NAME_CAPACITY = 128 };

typedef struct aws_settings {
    buffer config;
    buffer credentials;
    const char *profile;
} aws_settings;

/* A file that is absent is empty, but a profile that is named must exist. Release `out` in either
 * case. */
stepscope_status aws_settings_read(aws_settings *out, stepscope_error *error);
void aws_settings_release(aws_settings *settings);

/* A value of any profile, from the credentials file or else from the config; or the empty span. */
span aws_profile_value(const aws_settings *settings, span profile, const char *key);

/* The variable, or else that key of the chosen profile. */
span aws_setting(const aws_settings *settings, const char *variable, const char *key);

/* us-east-1 where none is set. */
span aws_region(const aws_settings *settings);

/* Whether the text can stand in a host's name and a header. */
bool aws_is_region(span text);

/* The base URL that the user has set for "s3" or "sts", or the empty span. */
span aws_custom_endpoint(const aws_settings *settings, const char *service);

/* Appends AWS's own host for a service, as "s3.eu-west-1.amazonaws.com". */
void aws_append_host(buffer *out, const char *service, span region);

/* "path", "virtual", or anything else to leave it open. */
span aws_s3_addressing_style(const aws_settings *settings);
