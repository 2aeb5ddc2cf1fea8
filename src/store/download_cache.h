/* Local copies of remote objects, because readers map whole files.
 *
 * A copy lies at <cache>/objects/<hash of the URL>/<stamp>/<last name>. So a changed object gets a
 * new path, and a reader that has the old copy open is not disturbed. The last name is kept because
 * it tells the file's format and host. */
#pragma once

#include "base/buffer.h"
#include "store/listing.h"

typedef struct remote_object {
    const char *url;
    store_facts facts;
    /* Writes the version of the object that `facts` describes. */
    stepscope_status (*download)(const void *context, int descriptor, stepscope_error *error);
    const void *context;
} remote_object;

/* Appends the path of the copy, which is downloaded unless the cache has it. */
stepscope_status download_cache_fetch(const remote_object *object, buffer *local_path,
                                      stepscope_error *error);
