#include "history/folder.h"

#include "base/random.h"
#include "history/database.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 1 << 30 };

static void write_key(char out[16], span text)
{
    snprintf(out, 16, "%08" PRIx32, (uint32_t)(text_stable_hash(TEXT_HASH_SEED, text) >> 16));
}

/* torchrun makes one temporary folder for all its attempts. */
static span launch_of_torchrun(void)
{
    const char *file = text_from_environment("TORCHELASTIC_ERROR_FILE");
    const char *attempt = file == NULL ? NULL : strstr(file, "/attempt_");
    return attempt == NULL ? SPAN("") : (span){file, (size_t)(attempt - file)};
}

run_identity run_identity_read(void)
{
    run_identity identity = {0};
    span launch = span_of(text_from_environment(RUN_LAUNCH_VARIABLE));
    span rest = launch;
    int64_t now_ns = clock_unix_ns();
    if (!text_to_int(span_take_until(&rest, '-'), &identity.start_ns) ||
        identity.start_ns > now_ns || identity.start_ns < now_ns / 2) {
        identity.start_ns = 0;
    }
    uint64_t unique = random_unique_number();
    launch = launch.size > 0 ? launch : launch_of_torchrun();
    launch = launch.size > 0 ? launch : (span){(const char *)&unique, sizeof unique};
    write_key(identity.launch, launch);

    /* A Slurm job may hold many runs, so only a requeue continues one. */
    span job = span_of(text_from_environment("STEPSCOPE_RUN_ID"));
    job = job.size > 0 ? job : span_of(text_from_environment("CLOUD_ML_JOB_ID"));
    int64_t requeues = 0;
    (void)text_to_int(span_of(text_from_environment("SLURM_RESTART_COUNT")), &requeues);
    identity.resumes_job = job.size > 0 || requeues > 0;
    job = job.size > 0 ? job : span_of(text_from_environment("SLURM_JOB_ID"));
    write_key(identity.job, job.size > 0 ? job : launch);
    return identity;
}

void run_folders_release(run_folders *folders)
{
    for (size_t i = 0; i < folders->count; i++) {
        run_folder *folder = &folders->items[i];
        for (size_t j = 0; j < folder->files.count; j++) {
            free(folder->files.items[j]);
        }
        free(folder->files.items);
        free(folder->name);
        free(folder->path);
    }
    free(folders->items);
    *folders = (run_folders){0};
}

static bool is_key(span text)
{
    size_t digits = 0;
    while (digits < text.size && strchr("0123456789abcdef", text.data[digits]) != NULL) {
        digits++;
    }
    return text.size == 8 && digits == 8;
}

/* By its name alone, since a logdir may hold the user's own databases. It is terminated. */
static bool is_run_file(span name)
{
    span keys = name;
    bool has_keys = is_key(span_take_until(&keys, '-')) && is_key(span_take_until(&keys, '.'));
    span suffix = span_of(strchr(name.data, '.'));
    return has_keys && (span_is(suffix, RUN_SUFFIX) || span_is(suffix, RUN_RECENT_SUFFIX));
}

static bool add_file(const char *root, const store_entry *entry, run_folders *out)
{
    span file = span_after_last(span_of(entry->name), '/');
    if (!is_run_file(file)) {
        return true;
    }
    span name = span_without_end_slashes((span){entry->name, (size_t)(file.data - entry->name)});
    if (out->count == 0 || !span_is(name, out->items[out->count - 1].name)) {
        if (!array_push(out, (run_folder){0})) {
            return false;
        }
        out->items[out->count - 1].name = strndup(name.data, name.size);
        out->items[out->count - 1].path = store_join(root, name);
    }
    run_folder *folder = &out->items[out->count - 1];
    folder->size += entry->facts.size;
    folder->modified_ns = MAX_OF(folder->modified_ns, entry->facts.modified_unix_ns);
    if (!span_ends_with(file, RUN_RECENT_SUFFIX)) {
        char *copy = strdup(file.data);
        if (copy == NULL || !array_push(&folder->files, copy)) {
            free(copy);
            return false;
        }
    }
    return folder->name != NULL && folder->path != NULL;
}

static int latest_first(const void *left, const void *right)
{
    const run_folder *a = left;
    const run_folder *b = right;
    return a->modified_ns != b->modified_ns ? (a->modified_ns < b->modified_ns ? 1 : -1)
                                            : strcmp(b->name, a->name);
}

stepscope_status run_folders_list(const char *path, run_folders *out, stepscope_error *error)
{
    *out = (run_folders){0};
    store_listing files = {0};
    stepscope_status status =
        store_list(path, (store_scope){.any_depth = true, .boundary = path}, &files, error);
    for (size_t i = 0; i < files.count && status == STEPSCOPE_OK; i++) {
        status = add_file(path, &files.items[i], out) ? STEPSCOPE_OK : error_no_memory(error);
    }
    store_listing_release(&files);
    if (status == STEPSCOPE_OK && out->count > 1) {
        qsort(out->items, out->count, sizeof *out->items, latest_first);
    }
    return status;
}

stepscope_status run_folders_of_logdir(const char *logdir, run_folders *out, stepscope_error *error)
{
    *out = (run_folders){0};
    char *path = store_join(logdir, SPAN(RUN_FOLDER));
    stepscope_status status =
        path == NULL ? error_no_memory(error) : run_folders_list(path, out, error);
    free(path);
    return status == STEPSCOPE_NOT_FOUND ? STEPSCOPE_OK : status;
}

stepscope_status run_folder_remove(const run_folder *folder, stepscope_error *error)
{
    store_listing files = {0};
    stepscope_status status = store_list(folder->path, (store_scope){0}, &files, error);
    for (size_t i = 0; i < files.count && status == STEPSCOPE_OK; i++) {
        span name = span_of(files.items[i].name);
        char *path = store_join(folder->path, name);
        status = path == NULL        ? error_no_memory(error)
                 : is_run_file(name) ? store_remove(path, error)
                                     : STEPSCOPE_OK;
        free(path);
    }
    store_listing_release(&files);
    if (!store_is_remote(folder->path)) {
        rmdir(folder->path);
    }
    return status;
}

const run_folder *run_folders_find(const run_folders *folders, const run_identity *identity)
{
    const run_folder *of_job = NULL;
    for (size_t i = 0; i < folders->count; i++) {
        const run_folder *folder = &folders->items[i];
        for (size_t j = 0; j < folder->files.count; j++) {
            if (span_starts_with(span_of(folder->files.items[j]), identity->launch)) {
                return folder;
            }
        }
        if (of_job == NULL && span_ends_with(span_of(folder->name), identity->job)) {
            of_job = folder;
        }
    }
    return identity->resumes_job ? of_job : NULL;
}

static stepscope_status read_file(const char *path, run_history *out, int64_t *generation,
                                  stepscope_error *error)
{
    buffer bytes = {0};
    buffer local = {0};
    stepscope_status status = store_fetch(path, &local, error);
    if (status == STEPSCOPE_OK) {
        status = file_read(buffer_text(&local), MAX_FILE_BYTES, &bytes, error);
    }
    if (status == STEPSCOPE_OK &&
        (status = run_decode(buffer_span(&bytes), out, generation, error)) != STEPSCOPE_OK) {
        error_write_prefix(error, "%s", path);
    }
    buffer_release(&local);
    buffer_release(&bytes);
    return status;
}

/* The recent rows are read first: if they are gone by then, the whole file has them. */
static stepscope_status read_pair(const char *folder, const char *name, run_history *out,
                                  stepscope_error *error)
{
    char *path = store_join(folder, span_of(name));
    char *recent_path = path == NULL ? NULL
                                     : text_format("%.*s" RUN_RECENT_SUFFIX,
                                                   (int)(strlen(path) - strlen(RUN_SUFFIX)), path);
    run_history whole = {0};
    run_history recent = {0};
    int64_t generation = 0;
    int64_t recent_generation = 0;
    bool has_recent = recent_path != NULL &&
                      read_file(recent_path, &recent, &recent_generation, NULL) == STEPSCOPE_OK;
    stepscope_status status =
        recent_path == NULL ? error_no_memory(error) : read_file(path, &whole, &generation, error);
    if (status == STEPSCOPE_OK) {
        run_merge(out, &whole);
    }
    if (status == STEPSCOPE_OK && has_recent && recent_generation == generation) {
        run_merge(out, &recent);
    }
    run_release(&whole);
    run_release(&recent);
    free(path);
    free(recent_path);
    return status;
}

stepscope_status run_folder_read(const run_folder *folder, run_history *out, buffer *problems,
                                 stepscope_error *error)
{
    *out = (run_history){0};
    size_t read = 0;
    stepscope_error failure;
    error_write(&failure, STEPSCOPE_NOT_FOUND, "%s: holds no whole history", folder->path);
    for (size_t i = 0; i < folder->files.count; i++) {
        if (read_pair(folder->path, folder->files.items[i], out, &failure) == STEPSCOPE_OK) {
            read++;
        } else {
            buffer_list_add(problems, "; ", span_of(failure.message));
        }
    }
    return out->failed ? error_no_memory(error)
           : read == 0 ? error_set(error, error_failure(failure.status), "%s", failure.message)
                       : STEPSCOPE_OK;
}
