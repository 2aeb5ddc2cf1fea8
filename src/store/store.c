#include "store/store.h"

#include "base/text.h"
#include "base/url.h"
#include "store/local.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

extern const store_backend GCS_STORE;
extern const store_backend S3_STORE;

static const store_backend *const STORES[] = {&LOCAL_STORE, &GCS_STORE, &S3_STORE};

static stepscope_status refuse_url(const char *url, stepscope_error *error)
{
    buffer known = {0};
    for (size_t i = 0; i < ARRAY_COUNT(STORES); i++) {
        const char *scheme = STORES[i]->scheme;
        buffer_list_add(&known, " or ", span_of(scheme == NULL ? "a local path" : scheme));
        buffer_append_text(&known, scheme == NULL ? "" : "://bucket/folder");
    }
    error_write(error, STEPSCOPE_BAD_ARGUMENT, "'%.80s' is not %s", url, buffer_text(&known));
    buffer_release(&known);
    return STEPSCOPE_BAD_ARGUMENT;
}

/* NULL if the path is a URL that no store takes. */
static const store_backend *store_of(const char *path)
{
    url_parts url;
    bool is_url = url_split(path, &url);
    for (size_t i = 0; i < ARRAY_COUNT(STORES); i++) {
        const char *scheme = STORES[i]->scheme;
        if (scheme == NULL ? !is_url : is_url && span_is(url.scheme, scheme)) {
            return STORES[i];
        }
    }
    return NULL;
}

stepscope_status store_check_path(const char *path, stepscope_error *error)
{
    url_parts url;
    bool lacks_bucket = url_split(path, &url) && url.host.size == 0;
    return store_of(path) != NULL && !lacks_bucket ? STEPSCOPE_OK : refuse_url(path, error);
}

bool store_is_remote(const char *path)
{
    return url_split(path, NULL);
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

/* Whether the URL's bucket is mounted on this machine, and if so the path there. */
static bool find_mounted(const store_backend *store, const char *path, char mounted[PATH_MAX])
{
    const char *mount = store->mount_folder == NULL ? NULL : store->mount_folder();
    url_parts url;
    if (mount == NULL || !url_split(path, &url) || url.host.size == 0 ||
        strstr(path, "/.") != NULL) {
        return false;
    }
    snprintf(mounted, PATH_MAX, "%s/%.*s", mount, SPAN_PRINT(url.host));
    store_facts facts = {0};
    const char *bucket_and_object = url.host.data;
    return LOCAL_STORE.stat(mounted, &facts, NULL) == STEPSCOPE_OK && facts.is_folder &&
           snprintf(mounted, PATH_MAX, "%s/%s", mount, bucket_and_object) < PATH_MAX;
}

/* Which store serves a path, and what the path is called there. */
typedef struct location {
    const store_backend *store;
    const char *path; /* The caller's, or `mounted`. */
    char mounted[PATH_MAX];
} location;

static stepscope_status locate(const char *path, location *out, stepscope_error *error)
{
    out->store = store_of(path);
    out->path = path;
    if (out->store == NULL) {
        return refuse_url(path, error);
    }
    if (find_mounted(out->store, path, out->mounted)) {
        out->store = &LOCAL_STORE;
        out->path = out->mounted;
    }
    return STEPSCOPE_OK;
}

/* The local store's errors have the path in them already. */
static stepscope_status naming(const char *path, stepscope_status status, stepscope_error *error)
{
    return status == STEPSCOPE_OK || !store_is_remote(path)
               ? status
               : error_prefix(error, status, "%s", path);
}

stepscope_status store_stat(const char *path, store_facts *out, stepscope_error *error)
{
    location file;
    TRY(locate(path, &file, error));
    return naming(file.path, file.store->stat(file.path, out, error), error);
}

stepscope_status store_list(const char *path, store_scope scope, store_listing *out,
                            stepscope_error *error)
{
    *out = (store_listing){0};
    location folder;
    location boundary;
    TRY(locate(path, &folder, error));
    if (scope.boundary != NULL) {
        TRY(locate(scope.boundary, &boundary, error));
        scope.boundary = boundary.store == folder.store ? boundary.path : NULL;
    }
    stepscope_status status = folder.store->list(folder.path, scope, out, error);
    store_listing_sort(out);
    /* A bucket's empty folder is no error through its API, so it is none through its mount. */
    bool is_empty = status == STEPSCOPE_NOT_FOUND && folder.path == folder.mounted;
    return is_empty ? STEPSCOPE_OK : naming(folder.path, status, error);
}

stepscope_status store_read_start(const char *path, size_t max_bytes, buffer *out,
                                  stepscope_error *error)
{
    location file;
    TRY(locate(path, &file, error));
    return naming(file.path, file.store->read_start(file.path, max_bytes, out, error), error);
}

stepscope_status store_fetch(const char *path, buffer *local_path, stepscope_error *error)
{
    location file;
    TRY(locate(path, &file, error));
    return naming(file.path, file.store->fetch(file.path, local_path, error), error);
}

static stepscope_status put_bytes(span bytes, const char *to, const location *target,
                                  file_conflict conflict, stepscope_error *error)
{
    if (target->path == target->mounted) {
        stepscope_status status = local_put_in_mount(bytes, target->path, conflict, error);
        /* After other failures the API may still work, or else says which role is lacking. */
        if (status == STEPSCOPE_OK || status == STEPSCOPE_EXISTS) {
            return status;
        }
    }
    const store_backend *store = store_of(to);
    return naming(to, store->put(bytes, to, conflict, error), error);
}

stepscope_status store_put(const char *from, const char *to, file_conflict conflict,
                           stepscope_error *error)
{
    location source;
    location target;
    TRY(locate(from, &source, error));
    TRY(locate(to, &target, error));
    if (source.store == target.store && target.store->copy != NULL) {
        stepscope_status status = target.store->copy(from, to, conflict, error);
        return status == STEPSCOPE_OK ? status : error_prefix(error, status, "%s to %s", from, to);
    }
    buffer local = {0};
    mapped_file contents = {0};
    stepscope_status status = store_fetch(from, &local, error);
    if (status == STEPSCOPE_OK) {
        status = mapped_file_open_watched(&contents, buffer_text(&local), FILE_OF_CACHE, error);
    }
    if (status == STEPSCOPE_OK) {
        status = put_bytes(contents.bytes, to, &target, conflict, error);
    }
    status = status == STEPSCOPE_OK ? mapped_file_check(&contents, error) : status;
    mapped_file_release(&contents);
    buffer_release(&local);
    return status;
}

stepscope_status store_write(span bytes, const char *to, file_conflict conflict,
                             stepscope_error *error)
{
    location target;
    TRY(locate(to, &target, error));
    return put_bytes(bytes, to, &target, conflict, error);
}

stepscope_status store_remove(const char *path, stepscope_error *error)
{
    location file;
    TRY(locate(path, &file, error));
    return naming(file.path, file.store->remove(file.path, error), error);
}
