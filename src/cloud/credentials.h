/* The process's Google credentials, in Google's order: the file that GOOGLE_APPLICATION_CREDENTIALS
 * names, gcloud's application default file, the metadata server. Safe from any thread. */
#pragma once

#include "base/buffer.h"

typedef struct access_grant {
    char token[12288 + 1];   /* The longest that federation gives. */
    char quota_project[128]; /* May be empty. */
} access_grant;

/* A token with some minutes to live. If `grant` holds one, that was refused and is replaced. */
stepscope_status credentials_grant(access_grant *grant, stepscope_error *error);

/* Whose credentials they are, for a message. */
void credentials_append_identity(buffer *out);

/* Of the environment, else the credentials' own, else gcloud's. Never the one that pays. */
stepscope_status credentials_append_project(buffer *out, stepscope_error *error);
