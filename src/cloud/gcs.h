/* Cloud Storage's JSON API. Errors do not name the object; the caller does.
 *
 * Large objects travel in pieces, so that a broken connection costs one piece. An upload opens a
 * session, and after a failure asks it how much is stored. A download asks for ranges of one
 * generation, which is one version of an object, so that it never mixes two. */
#pragma once

#include "cloud/api.h"
#include "cloud/encoding.h"

#define GCS_SCHEME "gs"

typedef struct gcs_path {
    span bucket;
    span object; /* May be empty. */
} gcs_path;

typedef struct gcs_object {
    uint64_t size;
    int64_t generation;
    int64_t updated_unix_ns;
    crc32c_text crc; /* Empty if the server gave none. */
} gcs_object;

/* `out` borrows from `url`. */
stepscope_status gcs_parse(const char *url, gcs_path *out, stepscope_error *error);

stepscope_status gcs_stat(gcs_path path, gcs_object *out, stepscope_error *error);

/* An array of the objects whose names start with `prefix.object`, for gcs_object_of(). It stops
 * early once it has `enough`, unless that is 0. */
stepscope_status gcs_list(gcs_path prefix, bool any_depth, size_t enough, json_t **out,
                          stepscope_error *error);
gcs_object gcs_object_of(const json_t *resource);

/* Appends the first `max_bytes` of an object that is not empty. */
stepscope_status gcs_read_start(gcs_path path, size_t max_bytes, buffer *out,
                                stepscope_error *error);

/* Writes that generation of the object to a file, range by range, and checks its CRC32C. */
stepscope_status gcs_download(gcs_path path, const gcs_object *object, int descriptor,
                              stepscope_error *error);

enum { GCS_ANY_GENERATION = -1 };

/* Both write only over the generation `replaces`, or with 0 only where there is no object, and
 * otherwise give STEPSCOPE_EXISTS. */
stepscope_status gcs_upload(gcs_path to, span bytes, crc32c_text crc, int64_t replaces,
                            stepscope_error *error);
stepscope_status gcs_copy(gcs_path from, gcs_path to, int64_t replaces, stepscope_error *error);

stepscope_status gcs_delete(gcs_path path, stepscope_error *error);
