/* Files by path, wherever they lie: on this machine, or in a bucket, as s3://bucket/object.
 *
 * The URL's scheme chooses a row in a table of stores (backend.h), and that table alone says which
 * schemes there are. A bucket that is mounted on this machine is reached through its mount, which
 * needs no credentials. Every call blocks, and may be made from any thread. Errors name the path.
 */
#pragma once

#include "base/file.h"
#include "store/listing.h"

/* Refuses a URL that no store takes, and lists those that are taken. Does no I/O. */
stepscope_status store_check_path(const char *path, stepscope_error *error);

/* Whether the path is a URL. */
bool store_is_remote(const char *path);

/* "<folder>/<name>" for the caller to free, or NULL. An empty name gives the folder. */
char *store_join(const char *folder, span name);

stepscope_status store_stat(const char *path, store_facts *out, stepscope_error *error);

/* The files in a folder, sorted by name, without those under a name that starts with a dot.
 * A bucket's folder with nothing in it lists as empty. Release `out` in either case. */
stepscope_status store_list(const char *path, store_scope scope, store_listing *out,
                            stepscope_error *error);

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

/* The same for bytes in memory. */
stepscope_status store_write(span bytes, const char *to, file_conflict conflict,
                             stepscope_error *error);

/* Removes a file, or a folder with all below it. */
stepscope_status store_remove(const char *path, stepscope_error *error);
