/* One HTTP exchange, on a connection that the calling thread keeps. TLS is always verified, and
 * redirects are never followed. */
#pragma once

#include "base/buffer.h"

enum { TRANSFER_MAX_HEADERS = 10 };

typedef struct transfer_request {
    const char *method;
    const char *url;
    const char *headers[TRANSFER_MAX_HEADERS]; /* Whole lines. NULL and "" are skipped. */
    span body;
    bool is_link_local; /* No proxy, and short timeouts. */
    bool holds_secret;  /* Refused without TLS, except on loopback. */
    bool must_not_repeat;
    const char *authorities; /* If set, the file to use in place of SSL_CERT_FILE. */
} transfer_request;

typedef struct transfer_reply {
    long code;
    buffer headers;
    buffer body;
    bool never_sent; /* There was no connection, so the server cannot have acted. */
    bool unknown_host;
} transfer_reply;

/* Replaces what `reply` held. Any HTTP status is a success here; a connection that broke or timed
 * out is STEPSCOPE_UNAVAILABLE. Errors name the host alone, since a URL can be a credential. */
stepscope_status transfer_run(const transfer_request *request, transfer_reply *reply,
                              stepscope_error *error);
void transfer_reply_release(transfer_reply *reply);

/* The header's value, or the empty span. */
span transfer_header(const transfer_reply *reply, const char *name);

/* What an HTTP status means to us. Those worth another try are STEPSCOPE_UNAVAILABLE. */
stepscope_status transfer_status_of(long code);

/* A variable that overrides a base URL, without trailing slashes; empty if unset. */
span transfer_endpoint(const char *variable);
