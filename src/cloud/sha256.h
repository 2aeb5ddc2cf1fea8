/* SHA-256 and its HMAC, from libcrypto. */
#pragma once

#include "base/error.h"
#include "base/span.h"

enum { SHA256_BYTES = 32 };

typedef struct sha256_digest {
    unsigned char bytes[SHA256_BYTES];
    char hex[2 * SHA256_BYTES + 1];
} sha256_digest;

stepscope_status sha256_of(span bytes, sha256_digest *out, stepscope_error *error);

/* `key` may lie in `*out`. */
stepscope_status sha256_hmac(span key, span bytes, sha256_digest *out, stepscope_error *error);

/* For bytes that come in pieces. Zeroed, it is empty; release it with sha256_release(). */
typedef struct sha256_stream {
    void *context;
} sha256_stream;

stepscope_status sha256_add(sha256_stream *stream, span bytes, stepscope_error *error);
stepscope_status sha256_finish(sha256_stream *stream, sha256_digest *out, stepscope_error *error);
void sha256_release(sha256_stream *stream);
