#include "store/store.h"

#include "base/text.h"
#include "store/local.h"

#include <stdlib.h>

bool store_is_remote(const char *path)
{
    return span_starts_with(span_of(path), "gs://");
}

char *store_join(const char *folder, span name)
{
    span head = span_of(folder);
    while (head.size > 1 && span_ends_with(head, "/")) {
        head.size--;
    }
    bool needs_slash = name.size > 0 && head.size > 0 && !span_ends_with(head, "/");
    return text_format("%.*s%s%.*s", SPAN_PRINT(head), needs_slash ? "/" : "", SPAN_PRINT(name));
}

void store_listing_release(store_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->items[i].name);
    }
    free(listing->items);
    *listing = (store_listing){0};
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const store_entry *)left)->name, ((const store_entry *)right)->name);
}

stepscope_status store_stat(const char *path, store_facts *out, stepscope_error *error)
{
    return local_stat(path, out, error);
}

stepscope_status store_list(const char *folder, store_scope scope, store_listing *out,
                            stepscope_error *error)
{
    *out = (store_listing){0};
    TRY(local_list(folder, scope, out, error));
    if (out->count > 1) {
        qsort(out->items, out->count, sizeof *out->items, compare_entries);
    }
    return STEPSCOPE_OK;
}

stepscope_status store_read_start(const char *path, size_t max_bytes, buffer *out,
                                  stepscope_error *error)
{
    return local_read_start(path, max_bytes, out, error);
}

stepscope_status store_fetch(const char *path, buffer *local_path, stepscope_error *error)
{
    buffer_append_text(local_path, path);
    return buffer_status(local_path, error);
}

stepscope_status store_put(const char *from, const char *to, file_conflict conflict,
                           stepscope_error *error)
{
    mapped_file source = {0};
    TRY(mapped_file_open(&source, from, error));
    stepscope_status status = local_put(source.bytes, to, LOCAL_DISK, conflict, error);
    mapped_file_release(&source);
    return status;
}

stepscope_status store_remove(const char *path, stepscope_error *error)
{
    return file_remove_tree(path, error);
}
