/* S3's objects. Errors do not name the object; the caller does.
 *
 * Large objects travel in pieces, so that a broken connection costs one piece. The server checks
 * each piece of an upload against its signed hash. The whole's SHA-256 is kept as a note on the
 * object, since an ETag is no checksum once there are parts or encryption. */
#pragma once

#include "cloud/s3_call.h"
#include "cloud/sha256.h"

typedef struct s3_object {
    uint64_t size;
    int64_t modified_unix_ns;
    char etag[AWS_NAME_CAPACITY];      /* Without its quotes. */
    char sha256[2 * SHA256_BYTES + 1]; /* Empty in a listing, and if another tool wrote it. */
} s3_object;

stepscope_status s3_stat(s3_path path, s3_object *out, stepscope_error *error);

typedef stepscope_status s3_visitor(const char *key, const s3_object *object, void *context,
                                    stepscope_error *error);

typedef struct s3_search {
    s3_path prefix;
    bool any_depth;
    bool wants_one; /* Stops after the first page that has an object. */
    s3_visitor *visit;
    void *context;
} s3_search;

stepscope_status s3_list(const s3_search *search, stepscope_error *error);

/* Appends the object's first `max_bytes`. */
stepscope_status s3_read_start(s3_path path, size_t max_bytes, buffer *out, stepscope_error *error);

/* Reads that version of the object, and checks it against its note. Writes it to `descriptor`,
 * unless that is -1. */
stepscope_status s3_download(s3_path path, const s3_object *object, int descriptor,
                             sha256_digest *digest, stepscope_error *error);

/* With `must_be_new`, gives STEPSCOPE_EXISTS if there is an object, where the server can tell. */
stepscope_status s3_upload(s3_path to, span bytes, const sha256_digest *digest, bool must_be_new,
                           stepscope_error *error);

stepscope_status s3_delete(s3_path path, stepscope_error *error);
