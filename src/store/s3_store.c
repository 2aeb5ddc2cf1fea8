/* The store for s3:// URLs: Amazon S3, and the servers that speak its protocol.
 *
 * As in any bucket, a folder exists where some object's name starts with it. A write that must not
 * replace says so to the server, so of two that race, one is refused. */
#include "base/text.h"
#include "cloud/s3.h"
#include "store/backend.h"
#include "store/download_cache.h"

#include <stdlib.h>

static store_facts facts_of(const s3_object *object)
{
    return (store_facts){.size = object->size,
                         .modified_unix_ns = object->modified_unix_ns,
                         .stamp = text_hash(TEXT_HASH_SEED, span_of(object->etag))};
}

typedef struct folder_walk {
    s3_path folder;
    size_t prefix_size; /* How much of each key is the folder's. */
    size_t count;
    store_listing *listing;
} folder_walk;

static stepscope_status walk_folder(folder_walk *walk, s3_search search, stepscope_error *error)
{
    span name = span_without_end_slashes(walk->folder.key);
    char *prefix = text_format("%.*s%s", SPAN_PRINT(name), name.size > 0 ? "/" : "");
    if (prefix == NULL) {
        return error_no_memory(error);
    }
    walk->prefix_size = strlen(prefix);
    search.prefix = (s3_path){walk->folder.bucket, span_of(prefix)};
    search.context = walk;
    stepscope_status status = s3_list(&search, error);
    free(prefix);
    return status;
}

static stepscope_status note_object(const char *key, const s3_object *object, void *context,
                                    stepscope_error *error)
{
    folder_walk *walk = context;
    walk->count++;
    return walk->listing == NULL
               ? STEPSCOPE_OK
               : store_listing_add(walk->listing, key + walk->prefix_size, facts_of(object), error);
}

static stepscope_status delete_object(const char *key, const s3_object *object, void *context,
                                      stepscope_error *error)
{
    (void)object;
    const folder_walk *walk = context;
    return s3_delete((s3_path){walk->folder.bucket, span_of(key)}, error);
}

static stepscope_status stat_file(s3_path path, s3_object *out, stepscope_error *error)
{
    return span_ends_with(path.key, "/") ? error_set(error, STEPSCOPE_NOT_FOUND, "not a file")
                                         : s3_stat(path, out, error);
}

static stepscope_status bucket_stat(const char *url, store_facts *out, stepscope_error *error)
{
    folder_walk walk = {0};
    s3_object object = {0};
    TRY(s3_parse(url, &walk.folder, error));
    stepscope_status status = stat_file(walk.folder, &object, error);
    *out = facts_of(&object);
    if (status != STEPSCOPE_NOT_FOUND && status != STEPSCOPE_DENIED) {
        return status;
    }
    /* A key that may read only below "logs/" is refused "logs", which is a folder all the same. */
    s3_search any = {.any_depth = true, .wants_one = true, .visit = note_object};
    stepscope_status listed = walk_folder(&walk, any, status == STEPSCOPE_DENIED ? NULL : error);
    out->is_folder = listed == STEPSCOPE_OK && (walk.count > 0 || walk.prefix_size == 0);
    return out->is_folder               ? STEPSCOPE_OK
           : status == STEPSCOPE_DENIED ? status
           : listed != STEPSCOPE_OK
               ? listed
               : error_set(error, STEPSCOPE_NOT_FOUND, "no such object or folder");
}

static stepscope_status bucket_list(const char *url, store_scope scope, store_listing *out,
                                    stepscope_error *error)
{
    folder_walk walk = {.listing = out};
    TRY(s3_parse(url, &walk.folder, error));
    return walk_folder(&walk, (s3_search){.any_depth = scope.any_depth, .visit = note_object},
                       error);
}

static stepscope_status bucket_read_start(const char *url, size_t max_bytes, buffer *out,
                                          stepscope_error *error)
{
    s3_path path;
    TRY(s3_parse(url, &path, error));
    return s3_read_start(path, max_bytes, out, error);
}

typedef struct stored_object {
    s3_path path;
    s3_object object;
} stored_object;

static stepscope_status download(const void *context, int descriptor, stepscope_error *error)
{
    const stored_object *stored = context;
    return s3_download(stored->path, &stored->object, descriptor, &(sha256_digest){0}, error);
}

static stepscope_status bucket_fetch(const char *url, buffer *local_path, stepscope_error *error)
{
    stored_object stored = {0};
    TRY(s3_parse(url, &stored.path, error));
    TRY(stat_file(stored.path, &stored.object, error));
    return download_cache_fetch(&(remote_object){url, facts_of(&stored.object), download, &stored},
                                local_path, error);
}

/* STEPSCOPE_OK if the object has these bytes, and STEPSCOPE_EXISTS if it has others. */
static stepscope_status compare(s3_path path, span bytes, const sha256_digest *digest,
                                stepscope_error *error)
{
    s3_object object;
    sha256_digest theirs = {0};
    TRY(s3_stat(path, &object, error));
    if (object.size == bytes.size && object.sha256[0] == '\0') {
        TRY(s3_download(path, &object, -1, &theirs, error));
    }
    return strcmp(object.sha256, digest->hex) == 0 || strcmp(theirs.hex, digest->hex) == 0
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_EXISTS, "another object has that name");
}

static stepscope_status bucket_put(span bytes, const char *to, file_conflict conflict,
                                   stepscope_error *error)
{
    s3_path path;
    sha256_digest digest;
    TRY(s3_parse(to, &path, error));
    if (path.key.size == 0 || span_ends_with(path.key, "/")) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "a folder is not a file");
    }
    TRY(sha256_of(bytes, &digest, error));
    bool must_be_new = conflict == FILE_KEEP_EXISTING;
    stepscope_status status = compare(path, bytes, &digest, error);
    /* A key that may not list is refused where another would hear that there is nothing. */
    if (status != STEPSCOPE_NOT_FOUND && status != STEPSCOPE_DENIED &&
        (status != STEPSCOPE_EXISTS || must_be_new)) {
        return status;
    }
    status = s3_upload(path, bytes, &digest, must_be_new, error);
    /* What took the name, or ended the upload, may be our own try, whose reply was lost. */
    bool may_be_ours = status == STEPSCOPE_EXISTS || status == STEPSCOPE_NOT_FOUND;
    return may_be_ours && compare(path, bytes, &digest, NULL) == STEPSCOPE_OK ? STEPSCOPE_OK
                                                                              : status;
}

static stepscope_status bucket_remove(const char *url, stepscope_error *error)
{
    folder_walk walk = {0};
    store_facts facts = {0};
    TRY(s3_parse(url, &walk.folder, error));
    TRY(bucket_stat(url, &facts, error));
    return facts.is_folder
               ? walk_folder(&walk, (s3_search){.any_depth = true, .visit = delete_object}, error)
               : s3_delete(walk.folder, error);
}

const store_backend S3_STORE = {
    .scheme = S3_SCHEME,
    .stat = bucket_stat,
    .list = bucket_list,
    .read_start = bucket_read_start,
    .fetch = bucket_fetch,
    .put = bucket_put,
    .remove = bucket_remove,
};
