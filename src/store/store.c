#include "store/store.h"

#include "base/text.h"
#include "store/bucket.h"
#include "store/local.h"

#include <limits.h>
#include <stdio.h>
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

/* The path on this machine, or NULL where the API is needed. A Vertex AI job sees gs://bucket
 * as /gcs/bucket. */
static const char *on_this_machine(const char *path, char mounted[PATH_MAX])
{
    if (!store_is_remote(path)) {
        return path;
    }
    const char *mount = text_from_environment("STEPSCOPE_GCS_MOUNT");
    if (mount == NULL && text_from_environment("STORAGE_EMULATOR_HOST") != NULL) {
        return NULL;
    }
    const char *bucket = path + strlen("gs://");
    int size = snprintf(mounted, PATH_MAX, "%s/%s", mount != NULL ? mount : "/gcs", bucket);
    if (size >= PATH_MAX || bucket[0] == '/' || bucket[0] == '\0' || strstr(path, "/.") != NULL) {
        return NULL;
    }
    char *bucket_end = strchrnul(mounted + size - strlen(bucket), '/');
    char separator = *bucket_end;
    *bucket_end = '\0';
    store_facts facts = {0};
    bool is_mounted = local_stat(mounted, &facts, NULL) == STEPSCOPE_OK && facts.is_folder;
    *bucket_end = separator;
    return is_mounted ? mounted : NULL;
}

static stepscope_status naming(const char *url, stepscope_status status, stepscope_error *error)
{
    return status == STEPSCOPE_OK ? status : error_prefix(error, status, "%s", url);
}

stepscope_status store_stat(const char *path, store_facts *out, stepscope_error *error)
{
    char mounted[PATH_MAX];
    const char *local = on_this_machine(path, mounted);
    return local != NULL ? local_stat(local, out, error)
                         : naming(path, bucket_stat(path, out, error), error);
}

stepscope_status store_list(const char *folder, store_scope scope, store_listing *out,
                            stepscope_error *error)
{
    *out = (store_listing){0};
    char mounted[PATH_MAX];
    char mounted_boundary[PATH_MAX];
    const char *local = on_this_machine(folder, mounted);
    if (local == NULL) {
        TRY(naming(folder, bucket_list(folder, scope.any_depth, out, error), error));
    } else {
        scope.boundary = on_this_machine(scope.boundary, mounted_boundary);
        stepscope_status status = local_list(local, scope, out, error);
        TRY(status == STEPSCOPE_NOT_FOUND && store_is_remote(folder) ? STEPSCOPE_OK : status);
    }
    if (out->count > 1) {
        qsort(out->items, out->count, sizeof *out->items, compare_entries);
    }
    return STEPSCOPE_OK;
}

stepscope_status store_read_start(const char *path, size_t max_bytes, buffer *out,
                                  stepscope_error *error)
{
    char mounted[PATH_MAX];
    const char *local = on_this_machine(path, mounted);
    return local != NULL ? local_read_start(local, max_bytes, out, error)
                         : naming(path, bucket_read_start(path, max_bytes, out, error), error);
}

stepscope_status store_fetch(const char *path, buffer *local_path, stepscope_error *error)
{
    char mounted[PATH_MAX];
    const char *local = on_this_machine(path, mounted);
    if (local == NULL) {
        return naming(path, bucket_fetch(path, local_path, error), error);
    }
    buffer_append_text(local_path, local);
    return buffer_status(local_path, error);
}

static stepscope_status put_bytes(span bytes, const char *to, file_conflict conflict,
                                  stepscope_error *error)
{
    if (!store_is_remote(to)) {
        return local_put(bytes, to, LOCAL_DISK, conflict, error);
    }
    char mounted[PATH_MAX];
    if (on_this_machine(to, mounted) != NULL) {
        stepscope_status status = local_put(bytes, mounted, LOCAL_BUCKET_MOUNT, conflict, error);
        /* After other failures the API may still work, or else says which role is lacking. */
        if (status == STEPSCOPE_OK || status == STEPSCOPE_EXISTS) {
            return status;
        }
    }
    return naming(to, bucket_put(bytes, to, conflict, error), error);
}

stepscope_status store_put(const char *from, const char *to, file_conflict conflict,
                           stepscope_error *error)
{
    char mounted[PATH_MAX];
    if (on_this_machine(from, mounted) == NULL && on_this_machine(to, mounted) == NULL) {
        stepscope_status status = bucket_copy(from, to, conflict, error);
        return status == STEPSCOPE_OK ? status : error_prefix(error, status, "%s to %s", from, to);
    }
    buffer local = {0};
    mapped_file source = {0};
    stepscope_status status = store_fetch(from, &local, error);
    if (status == STEPSCOPE_OK) {
        status = mapped_file_open(&source, buffer_text(&local), error);
    }
    if (status == STEPSCOPE_OK) {
        status = put_bytes(source.bytes, to, conflict, error);
    }
    mapped_file_release(&source);
    buffer_release(&local);
    return status;
}

stepscope_status store_remove(const char *path, stepscope_error *error)
{
    char mounted[PATH_MAX];
    const char *local = on_this_machine(path, mounted);
    return local != NULL ? file_remove_tree(local, error)
                         : naming(path, bucket_remove(path, error), error);
}
