#include "capture/staging.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "store/publish.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAGING_PREFIX ".stepscope-incoming-"

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, STALE_SECONDS = 3600 };

static stepscope_status enter_folder(int parent, const char *name, int *out, stepscope_error *error)
{
    struct stat facts;
    if ((mkdirat(parent, name, 0777) == 0 || errno == EEXIST) &&
        (*out = openat(parent, name, FOLDER_FLAGS)) >= 0) {
        return STEPSCOPE_OK;
    }
    int cause = errno;
    if (fstatat(parent, name, &facts, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(facts.st_mode)) {
        return error_set(error, STEPSCOPE_DENIED,
                         "'%s' is a symbolic link, which may lead out of it", name);
    }
    errno = cause;
    return error_from_errno(error, "%s", name);
}

/* A staging folder is locked while its writer lives. Its age covers file systems without locks. */
static void remove_dead_folders(const char *root)
{
    DIR *listing = opendir(root);
    for (struct dirent *entry = NULL; listing != NULL && (entry = readdir(listing)) != NULL;) {
        int folder = span_starts_with(span_of(entry->d_name), STAGING_PREFIX)
                         ? openat(dirfd(listing), entry->d_name, FOLDER_FLAGS)
                         : -1;
        struct stat facts;
        char *path = NULL;
        if (folder >= 0 && fstat(folder, &facts) == 0 &&
            time(NULL) - facts.st_mtime > STALE_SECONDS && flock(folder, LOCK_EX | LOCK_NB) == 0 &&
            (path = text_format("%s/%s", root, entry->d_name)) != NULL) {
            (void)file_remove_tree(path, NULL);
        }
        free(path);
        if (folder >= 0) {
            close(folder);
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

static stepscope_status open_sessions(capture_staging *staging, stepscope_error *error)
{
    int plugins = -1;
    TRY(enter_folder(staging->root, "plugins", &plugins, error));
    stepscope_status status = enter_folder(plugins, "profile", &staging->sessions, error);
    close(plugins);
    if (status == STEPSCOPE_OK && faccessat(staging->sessions, ".", W_OK, 0) != 0) {
        return error_from_errno(error, "plugins/profile");
    }
    return status;
}

/* Finds a full disk now, not after the recording. */
static stepscope_status try_writing(const capture_staging *staging, stepscope_error *error)
{
    static const char BLOCK[4096];
    int file = -1;
    TRY(capture_staging_open_unnamed(staging, &file, error));
    stepscope_status status = file_write_all(file, (span){BLOCK, sizeof BLOCK}, error);
    close(file);
    return status;
}

static stepscope_status open_in(capture_staging *staging, const char *local, stepscope_error *error)
{
    TRY(file_make_folders(local, error));
    char *root = realpath(local, NULL);
    if (root == NULL) {
        return error_from_errno(error, "%s", local);
    }
    remove_dead_folders(root);
    snprintf(staging->name, sizeof staging->name, STAGING_PREFIX "%016" PRIx64,
             random_unique_number());
    staging->path = text_format("%s/%s", root, staging->name);
    staging->root = open(root, FOLDER_FLAGS);
    free(root);
    if (staging->path == NULL || staging->root < 0) {
        return error_from_errno(error, "%s", local);
    }
    TRY(open_sessions(staging, error));
    TRY(enter_folder(staging->root, staging->name, &staging->folder, error));
    flock(staging->folder, LOCK_EX | LOCK_NB);
    return try_writing(staging, error);
}

stepscope_status capture_staging_open(capture_staging *staging, const char *logdir,
                                      stepscope_error *error)
{
    *staging =
        (capture_staging){.logdir = strdup(logdir), .root = -1, .folder = -1, .sessions = -1};
    buffer local = {0};
    stepscope_status status = staging->logdir == NULL ? error_no_memory(error)
                                                      : publish_local_logdir(logdir, &local, error);
    status = status == STEPSCOPE_OK ? open_in(staging, buffer_text(&local), error) : status;
    buffer_release(&local);
    if (status != STEPSCOPE_OK) {
        capture_staging_release(staging);
        return error_prefix(error, status, "cannot write to the logdir %s", logdir);
    }
    return STEPSCOPE_OK;
}

stepscope_status capture_staging_probe(const char *logdir, stepscope_error *error)
{
    buffer path = {0};
    stepscope_status status = publish_local_logdir(logdir, &path, error);
    buffer_append_text(&path, "/plugins/profile");
    capture_staging nearest = {.folder = -1};
    while (status == STEPSCOPE_OK && !path.failed &&
           (nearest.folder = open(path.size > 0 ? buffer_text(&path) : "/",
                                  O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        bool has_parent = errno == ENOENT && span_contains(buffer_span(&path), "/");
        status = has_parent ? status : error_from_errno(error, "%s", buffer_text(&path));
        path.size -= has_parent ? span_after_last(buffer_span(&path), '/').size + 1 : 0;
    }
    if (nearest.folder >= 0) {
        status = try_writing(&nearest, error);
        close(nearest.folder);
    }
    buffer_release(&path);
    return status == STEPSCOPE_OK
               ? status
               : error_prefix(error, status, "cannot write to the logdir %s", logdir);
}

stepscope_status capture_staging_create_file(const capture_staging *staging, const char *name,
                                             int *file, stepscope_error *error)
{
    if (name[0] == '\0' || strchr(name, '/') != NULL) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "'%s' is not a file name", name);
    }
    *file = openat(staging->folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return *file < 0 ? error_from_errno(error, "cannot write %s", name) : STEPSCOPE_OK;
}

stepscope_status capture_staging_close_file(const capture_staging *staging, const char *name,
                                            int file, stepscope_status status,
                                            stepscope_error *error)
{
    if (status == STEPSCOPE_OK && fdatasync(file) != 0) {
        status = error_from_errno(error, "cannot write");
    }
    close(file);
    if (status != STEPSCOPE_OK) {
        unlinkat(staging->folder, name, 0);
        return error_prefix(error, status, "%s", name);
    }
    return STEPSCOPE_OK;
}

stepscope_status capture_staging_open_unnamed(const capture_staging *staging, int *file,
                                              stepscope_error *error)
{
    char name[32];
    snprintf(name, sizeof name, ".spool-%016" PRIx64, random_unique_number());
    if (capture_staging_create_file(staging, name, file, NULL) != STEPSCOPE_OK) {
        return error_from_errno(error, "cannot make a file");
    }
    unlinkat(staging->folder, name, 0);
    return STEPSCOPE_OK;
}

static stepscope_status write_manifest(const capture_staging *staging, const capture_result *result,
                                       stepscope_error *error)
{
    int file = -1;
    TRY(capture_staging_create_file(staging, CAPTURE_MANIFEST_NAME, &file, error));
    buffer manifest = {0};
    capture_result_write_manifest(result, &manifest);
    stepscope_status status = manifest.failed ? error_no_memory(error)
                                              : file_write_all(file, buffer_span(&manifest), error);
    buffer_release(&manifest);
    return capture_staging_close_file(staging, CAPTURE_MANIFEST_NAME, file, status, error);
}

static uint64_t size_of_files(const char *path)
{
    uint64_t bytes = 0;
    DIR *listing = opendir(path);
    for (struct dirent *entry = NULL; listing != NULL && (entry = readdir(listing)) != NULL;) {
        struct stat facts;
        if (fstatat(dirfd(listing), entry->d_name, &facts, 0) == 0 && S_ISREG(facts.st_mode)) {
            bytes += (uint64_t)facts.st_size;
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
    return bytes;
}

/* EXISTS if the session's name is taken. A rename never replaces a folder with files in it, so
 * of two writers that both find the name free, one fails, on NFS too. */
static stepscope_status publish(const capture_staging *staging, const capture_result *result,
                                stepscope_error *error)
{
    if (fstatat(staging->sessions, result->session, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0) {
        return STEPSCOPE_EXISTS;
    }
    unlinkat(staging->folder, CAPTURE_MANIFEST_NAME, 0);
    TRY(write_manifest(staging, result, error));
    fsync(staging->folder);
    if (renameat(staging->root, staging->name, staging->sessions, result->session) != 0) {
        return errno == ENOTEMPTY || errno == EEXIST
                   ? STEPSCOPE_EXISTS
                   : error_from_errno(error, "plugins/profile/%s", result->session);
    }
    fsync(staging->sessions);
    return STEPSCOPE_OK;
}

void capture_staging_commit(capture_staging *staging, capture_result *result)
{
    result->bytes = size_of_files(staging->path);
    stepscope_status status = STEPSCOPE_EXISTS;
    for (int64_t unix_ns = MIN_OF(result->start_unix_ns, INT64_MAX / 2); status == STEPSCOPE_EXISTS;
         unix_ns += NS_PER_SECOND) {
        session_name_at(result->session, unix_ns);
        status = publish(staging, result, &result->failure);
    }
    span logdir = span_without_end_slashes(span_of(staging->logdir));
    if (status != STEPSCOPE_OK) {
        error_write_prefix(&result->failure, "cannot save the capture in %s", staging->logdir);
        result->session[0] = '\0';
    } else if ((result->folder = text_format("%.*s/plugins/profile/%s", SPAN_PRINT(logdir),
                                             result->session)) == NULL) {
        (void)error_no_memory(&result->failure);
    }
}

void capture_staging_release(capture_staging *staging)
{
    if (staging->logdir == NULL) {
        return;
    }
    if (staging->folder >= 0) {
        (void)file_remove_tree(staging->path, NULL);
    }
    int descriptors[] = {staging->root, staging->folder, staging->sessions};
    for (size_t i = 0; i < ARRAY_COUNT(descriptors); i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
    free(staging->logdir);
    free(staging->path);
    *staging = (capture_staging){0};
}
