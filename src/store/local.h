/* The store for paths on this machine. */
#pragma once

#include "store/backend.h"

extern const store_backend LOCAL_STORE;

/* A put into a bucket's mount, which has no safe rename, but shows a file only once it is closed.
 */
stepscope_status local_put_in_mount(span bytes, const char *to, file_conflict conflict,
                                    stepscope_error *error);
