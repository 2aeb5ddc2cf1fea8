#include "store/download_cache.h"

#include "base/text.h"
#include "store/local.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

static void remove_other_versions(const char *folder, const char *kept)
{
    store_listing copies = {0};
    (void)LOCAL_STORE.list(folder, (store_scope){.any_depth = true}, &copies, NULL);
    for (size_t i = 0; i < copies.count; i++) {
        span name = span_of(copies.items[i].name);
        span stamp = span_take_until(&name, '/');
        char *version = text_format("%s/%.*s", folder, SPAN_PRINT(stamp));
        if (version != NULL && strcmp(version, kept) != 0) {
            (void)file_remove_tree(version, NULL);
        }
        free(version);
    }
    store_listing_release(&copies);
}

static stepscope_status download(const remote_object *object, const char *to,
                                 stepscope_error *error)
{
    pending_file file = {0};
    TRY(pending_file_open(&file, to, error));
    stepscope_status status = object->download(object->context, file.descriptor, error);
    if (status == STEPSCOPE_OK) {
        status = pending_file_commit(&file, FILE_REPLACE_EXISTING, error);
    }
    pending_file_release(&file);
    return status;
}

stepscope_status download_cache_fetch(const remote_object *object, buffer *local_path,
                                      stepscope_error *error)
{
    buffer folder = {0};
    stepscope_status status = file_cache_folder("objects", &folder, error);
    buffer_printf(&folder, "/%016" PRIx64, text_hash(TEXT_HASH_SEED, span_of(object->url)));
    char *version = text_format("%s/%016" PRIx64, buffer_text(&folder), object->facts.stamp);
    char *copy = version == NULL ? NULL : text_format("%s%s", version, strrchr(object->url, '/'));
    if (status == STEPSCOPE_OK && (folder.failed || copy == NULL)) {
        status = error_no_memory(error);
    }
    store_facts cached = {0};
    if (status == STEPSCOPE_OK && (LOCAL_STORE.stat(copy, &cached, NULL) != STEPSCOPE_OK ||
                                   cached.size != object->facts.size)) {
        remove_other_versions(buffer_text(&folder), version);
        status = file_make_folders(version, error);
        status = status == STEPSCOPE_OK ? download(object, copy, error) : status;
    }
    if (status == STEPSCOPE_OK) {
        (void)utimensat(AT_FDCWD, buffer_text(&folder), NULL, 0); /* The cache drops the oldest. */
        buffer_append_text(local_path, copy);
        status = buffer_status(local_path, error);
    }
    buffer_release(&folder);
    free(version);
    free(copy);
    return status;
}
