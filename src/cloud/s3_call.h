/* A call to S3, or to a server that speaks its protocol: at the bucket's address and region, with
 * credentials and retries. Every call must be safe to repeat. */
#pragma once

#include "cloud/aws_request.h"

#define S3_SCHEME "s3"

typedef struct s3_path {
    span bucket;
    span key; /* May be empty. */
} s3_path;

/* `out` borrows from `url`. */
stepscope_status s3_parse(const char *url, s3_path *out, stepscope_error *error);

/* Appends the URL at which the object or bucket is asked for. Contacts nothing. */
stepscope_status s3_append_url(const aws_settings *settings, s3_path path, span region, buffer *out,
                               stepscope_error *error);

typedef struct s3_request {
    const char *method;
    s3_path path;
    const char *action; /* Named if the call is refused: "s3:GetObject". */
    const char *query;  /* These four as in aws_request, and optional. */
    span body;
    const char *sha256_note;
    const char *headers[2];
    bool is_tried_once;
} s3_request;

/* Release `reply` in either case. */
stepscope_status s3_call(const s3_request *request, transfer_reply *reply, stepscope_error *error);
