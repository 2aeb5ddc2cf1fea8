/* Files by path, local or gs://bucket/object. Every call blocks, and may be made from any thread.
 * Errors name the path. */
#pragma once

#include "base/array.h"
#include "base/file.h"

typedef struct store_facts {
    bool is_folder;
    uint64_t size;
    int64_t modified_unix_ns;
    uint64_t stamp; /* Changes when the contents do. */
} store_facts;

typedef struct store_entry {
    char *name; /* Relative to the folder that was listed. */
    store_facts facts;
} store_entry;

typedef ARRAY_OF(store_entry) store_listing;

typedef struct store_scope {
    bool any_depth;
    const char *boundary; /* If set, links that lead out of this folder are left out. */
} store_scope;

bool store_is_remote(const char *path);

/* "<folder>/<name>" for the caller to free, or NULL. An empty name gives the folder. */
char *store_join(const char *folder, span name);

stepscope_status store_stat(const char *path, store_facts *out, stepscope_error *error);

/* The files in a folder, sorted by name, without those under a name that starts with a dot.
 * A gs:// folder with nothing in it lists as empty. Release `out` in either case. */
stepscope_status store_list(const char *folder, store_scope scope, store_listing *out,
                            stepscope_error *error);
void store_listing_release(store_listing *listing);

/* Appends the file's first `max_bytes`. */
stepscope_status store_read_start(const char *path, size_t max_bytes, buffer *out,
                                  stepscope_error *error);

/* Appends the path of a local file with the same contents and last name: the file itself, or a
 * copy in the cache, which is downloaded only if the object has changed. */
stepscope_status store_fetch(const char *path, buffer *local_path, stepscope_error *error);

/* Copies a file, making folders as needed. Does nothing if `to` has the same contents already.
 * If it has others, FILE_KEEP_EXISTING gives STEPSCOPE_EXISTS. */
stepscope_status store_put(const char *from, const char *to, file_conflict conflict,
                           stepscope_error *error);

/* Removes a file, or a folder with all below it. */
stepscope_status store_remove(const char *path, stepscope_error *error);
