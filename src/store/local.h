/* The side of store.h that works on a file system. */
#pragma once

#include "store/store.h"

stepscope_status local_stat(const char *path, store_facts *out, stepscope_error *error);
stepscope_status local_list(const char *folder, store_scope scope, store_listing *out,
                            stepscope_error *error);
stepscope_status local_read_start(const char *path, size_t max_bytes, buffer *out,
                                  stepscope_error *error);

/* A bucket's mount has no safe rename, but shows a file only once it is closed. */
typedef enum local_medium { LOCAL_DISK, LOCAL_BUCKET_MOUNT } local_medium;

stepscope_status local_put(span bytes, const char *to, local_medium medium, file_conflict conflict,
                           stepscope_error *error);

stepscope_status store_listing_add(store_listing *listing, const char *name, store_facts facts,
                                   stepscope_error *error);
