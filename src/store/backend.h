/* One kind of store: a row of the table in store.c.
 *
 * Each function does what its namesake in store.h promises, for a path with the row's scheme. What
 * all stores share is done for them: choosing the row, sorting listings, copying from one store to
 * another, and putting the URL in front of an error. */
#pragma once

#include "base/file.h"
#include "store/listing.h"

typedef struct store_backend {
    const char *scheme; /* Without "://". NULL for local paths. */

    stepscope_status (*stat)(const char *path, store_facts *out, stepscope_error *error);
    /* Calls store_listing_add(), in any order. */
    stepscope_status (*list)(const char *folder, store_scope scope, store_listing *out,
                             stepscope_error *error);
    stepscope_status (*read_start)(const char *path, size_t max_bytes, buffer *out,
                                   stepscope_error *error);
    /* A remote store leaves most of this to download_cache_fetch(). */
    stepscope_status (*fetch)(const char *path, buffer *local_path, stepscope_error *error);
    stepscope_status (*put)(span bytes, const char *to, file_conflict conflict,
                            stepscope_error *error);
    stepscope_status (*remove)(const char *path, stepscope_error *error);

    /* May be NULL. A put whose source is in the same store, so that no byte passes through here. */
    stepscope_status (*copy)(const char *from, const char *to, file_conflict conflict,
                             stepscope_error *error);
    /* May be NULL. The local folder in which buckets may be mounted by name, or NULL for none. */
    const char *(*mount_folder)(void);
} store_backend;
