/* The side of store.h that works on gs:// URLs through the API. The caller names the URL in errors.
 * A bucket has no folders: one exists where an object's name starts with it. */
#pragma once

#include "store/store.h"

stepscope_status bucket_stat(const char *url, store_facts *out, stepscope_error *error);
stepscope_status bucket_list(const char *url, bool any_depth, store_listing *out,
                             stepscope_error *error);
stepscope_status bucket_read_start(const char *url, size_t max_bytes, buffer *out,
                                   stepscope_error *error);
stepscope_status bucket_fetch(const char *url, buffer *local_path, stepscope_error *error);
stepscope_status bucket_put(span bytes, const char *to, file_conflict conflict,
                            stepscope_error *error);
stepscope_status bucket_copy(const char *from, const char *to, file_conflict conflict,
                             stepscope_error *error);
stepscope_status bucket_remove(const char *url, stepscope_error *error);
