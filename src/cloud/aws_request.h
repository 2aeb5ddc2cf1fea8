/* One request to an AWS service, signed with Signature Version 4, and what its reply means.
 *
 * libcurl can sign too, but only from 7.75, and we load the system's: Rocky 8 has 7.61. */
#pragma once

#include "cloud/aws_settings.h"
#include "cloud/transfer.h"

typedef struct aws_key {
    char id[AWS_NAME_CAPACITY]; /* Empty to send unsigned. */
    char secret[256];
    char token[8192];
    char origin[AWS_NAME_CAPACITY]; /* For messages: "the profile 'work'". */
    int64_t expires_unix_ns;        /* 0 for never. */
} aws_key;

typedef struct aws_request {
    const char *method;
    const char *service;
    span region;
    /* Percent-encoded. A query's parameters are sorted by name, and each has its "=". */
    const char *url;
    span body;
    const char *sha256_note; /* If set, is kept with the object. */
    const char *headers[2];  /* Whole lines, which are not signed. */
    bool holds_secret;
    span authorities; /* The file of certificate authorities, if not the usual one. */
} aws_request;

#define AWS_SHA256_NOTE "x-amz-meta-sha256"

/* Appends the lines that sign the request at that time, each with a NUL after it. */
stepscope_status aws_sign(const aws_request *request, const aws_key *key, int64_t unix_ns,
                          buffer *out, stepscope_error *error);

/* The name that a refusal gives itself, such as "NoSuchKey". */
typedef struct aws_fault {
    char code[64];
} aws_fault;

/* One try. A refusal is an error here, and one worth another try is STEPSCOPE_UNAVAILABLE. */
stepscope_status aws_send(const aws_request *request, const aws_key *key, transfer_reply *reply,
                          aws_fault *fault, stepscope_error *error);
