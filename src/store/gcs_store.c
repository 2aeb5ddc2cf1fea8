/* The store for gs:// URLs: Google Cloud Storage.
 *
 * A bucket has no folders, only objects with slashes in their names, so a folder exists where some
 * object's name starts with it. Each write gives the object a new generation number. Our writes
 * name the generation that they expect to replace, so of two that race, one is refused. */
#include "base/text.h"
#include "cloud/gcs.h"
#include "store/backend.h"
#include "store/download_cache.h"

#include <stdlib.h>

static store_facts facts_of(const gcs_object *object)
{
    return (store_facts){
        .size = object->size,
        .modified_unix_ns = object->updated_unix_ns,
        .stamp =
            text_hash(TEXT_HASH_SEED ^ (uint64_t)object->generation, span_of(object->crc.text)),
    };
}

/* `*prefix_size` is how much of each object's name is the folder's. */
static stepscope_status list_folder(gcs_path folder, bool any_depth, size_t enough, json_t **out,
                                    size_t *prefix_size, stepscope_error *error)
{
    folder.object = span_without_end_slashes(folder.object);
    char *prefix =
        text_format("%.*s%s", SPAN_PRINT(folder.object), folder.object.size > 0 ? "/" : "");
    if (prefix == NULL) {
        return error_no_memory(error);
    }
    *prefix_size = strlen(prefix);
    stepscope_status status =
        gcs_list((gcs_path){folder.bucket, span_of(prefix)}, any_depth, enough, out, error);
    free(prefix);
    return status;
}

static stepscope_status stat_file(gcs_path path, gcs_object *out, stepscope_error *error)
{
    return span_ends_with(path.object, "/") ? error_set(error, STEPSCOPE_NOT_FOUND, "not a file")
                                            : gcs_stat(path, out, error);
}

static stepscope_status bucket_stat(const char *url, store_facts *out, stepscope_error *error)
{
    gcs_path path;
    gcs_object object = {0};
    TRY(gcs_parse(url, &path, error));
    stepscope_status status = stat_file(path, &object, error);
    *out = facts_of(&object);
    if (status != STEPSCOPE_NOT_FOUND) {
        return status;
    }
    json_t *below = NULL;
    size_t prefix_size = 0;
    TRY(list_folder(path, true, 1, &below, &prefix_size, error));
    out->is_folder = json_array_size(below) > 0 || prefix_size == 0;
    json_decref(below);
    return out->is_folder ? STEPSCOPE_OK
                          : error_set(error, STEPSCOPE_NOT_FOUND, "no such object or folder");
}

static stepscope_status bucket_list(const char *url, store_scope scope, store_listing *out,
                                    stepscope_error *error)
{
    gcs_path path;
    json_t *objects = NULL;
    size_t prefix_size = 0;
    TRY(gcs_parse(url, &path, error));
    TRY(list_folder(path, scope.any_depth, 0, &objects, &prefix_size, error));
    stepscope_status status = STEPSCOPE_OK;
    for (size_t i = 0; i < json_array_size(objects) && status == STEPSCOPE_OK; i++) {
        const json_t *resource = json_array_get(objects, i);
        const char *name = json_member_text(resource, "name");
        gcs_object object = gcs_object_of(resource);
        if (strlen(name) > prefix_size) {
            status = store_listing_add(out, name + prefix_size, facts_of(&object), error);
        }
    }
    json_decref(objects);
    return status;
}

static stepscope_status bucket_read_start(const char *url, size_t max_bytes, buffer *out,
                                          stepscope_error *error)
{
    gcs_path path;
    TRY(gcs_parse(url, &path, error));
    return gcs_read_start(path, max_bytes, out, error);
}

typedef struct object_version {
    gcs_path path;
    gcs_object object;
} object_version;

static stepscope_status download(const void *context, int descriptor, stepscope_error *error)
{
    const object_version *version = context;
    return gcs_download(version->path, &version->object, descriptor, error);
}

static stepscope_status bucket_fetch(const char *url, buffer *local_path, stepscope_error *error)
{
    object_version version = {0};
    TRY(gcs_parse(url, &version.path, error));
    TRY(stat_file(version.path, &version.object, error));
    remote_object object = {url, facts_of(&version.object), download, &version};
    return download_cache_fetch(&object, local_path, error);
}

typedef struct object_source {
    gcs_object object;
    span bytes;
    const gcs_path *path; /* If set, the server copies from there, and `bytes` is unused. */
} object_source;

static bool is_same(const gcs_object *left, const gcs_object *right)
{
    return left->size == right->size && strcmp(left->crc.text, right->crc.text) == 0;
}

/* Looks first, because a caller who may only create and view is refused any overwrite. */
static stepscope_status write_object(const object_source *source, const char *url,
                                     file_conflict conflict, stepscope_error *error)
{
    gcs_path to;
    gcs_object existing = {0};
    TRY(gcs_parse(url, &to, error));
    stepscope_status status = stat_file(to, &existing, error);
    if (status == STEPSCOPE_OK && is_same(&existing, &source->object)) {
        return STEPSCOPE_OK;
    }
    if (status == STEPSCOPE_OK && conflict == FILE_KEEP_EXISTING) {
        return error_set(error, STEPSCOPE_EXISTS, "another object has that name");
    }
    /* A TensorBoard's own bucket may let us write without letting us look. */
    if (status == STEPSCOPE_DENIED && conflict == FILE_REPLACE_EXISTING) {
        existing.generation = GCS_ANY_GENERATION;
    } else if (status != STEPSCOPE_OK && status != STEPSCOPE_NOT_FOUND) {
        return status;
    }
    status = source->path != NULL
                 ? gcs_copy(*source->path, to, existing.generation, error)
                 : gcs_upload(to, source->bytes, source->object.crc, existing.generation, error);
    /* What got there first may be our own try, whose reply was lost. */
    if (status == STEPSCOPE_EXISTS && stat_file(to, &existing, NULL) == STEPSCOPE_OK &&
        is_same(&existing, &source->object)) {
        return STEPSCOPE_OK;
    }
    return status;
}

static stepscope_status bucket_put(span bytes, const char *to, file_conflict conflict,
                                   stepscope_error *error)
{
    object_source source = {{.size = bytes.size, .crc = crc32c_format(crc32c_extend(0, bytes))},
                            bytes};
    return write_object(&source, to, conflict, error);
}

static stepscope_status bucket_copy(const char *from, const char *to, file_conflict conflict,
                                    stepscope_error *error)
{
    gcs_path path;
    object_source source = {.path = &path};
    TRY(gcs_parse(from, &path, error));
    TRY(stat_file(path, &source.object, error));
    return write_object(&source, to, conflict, error);
}

static stepscope_status bucket_remove(const char *url, stepscope_error *error)
{
    gcs_path path;
    store_facts facts = {0};
    TRY(gcs_parse(url, &path, error));
    TRY(bucket_stat(url, &facts, error));
    if (!facts.is_folder) {
        return gcs_delete(path, error);
    }
    json_t *objects = NULL;
    size_t prefix_size = 0;
    TRY(list_folder(path, true, 0, &objects, &prefix_size, error));
    stepscope_status status = STEPSCOPE_OK;
    for (size_t i = 0; i < json_array_size(objects) && status == STEPSCOPE_OK; i++) {
        path.object = span_of(json_member_text(json_array_get(objects, i), "name"));
        status = path.object.size > 0 ? gcs_delete(path, error) : status;
    }
    json_decref(objects);
    return status;
}

/* A Vertex AI job sees gs://bucket as /gcs/bucket. An emulator's buckets are not those. */
static const char *mount_folder(void)
{
    const char *chosen = text_from_environment("STEPSCOPE_GCS_MOUNT");
    return chosen != NULL || text_from_environment("STORAGE_EMULATOR_HOST") != NULL ? chosen
                                                                                    : "/gcs";
}

const store_backend GCS_STORE = {
    .scheme = GCS_SCHEME,
    .stat = bucket_stat,
    .list = bucket_list,
    .read_start = bucket_read_start,
    .fetch = bucket_fetch,
    .put = bucket_put,
    .remove = bucket_remove,
    .copy = bucket_copy,
    .mount_folder = mount_folder,
};
