/* A plain HTTP GET, for talking to a chief. It blocks, and may be called from any thread.
 *
 * A reply may rightly take minutes. Meanwhile a second connection sends small requests, which a
 * server that is alive answers at once, so a hung one is found within seconds. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

typedef struct http_get {
    net_address address;
    const char *target; /* Path and query, encoded. */
    const char *token;  /* May be NULL. */
    int timeout_seconds;
    int file; /* If above 0, the body of a 200 reply is written here instead of to `body`. */
} http_get;

/* OK when any whole reply came, whose status is then in `*status`. */
stepscope_status http_client_get(const http_get *get, int *status, buffer *body,
                                 stepscope_error *error);
