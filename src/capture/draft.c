#include "capture/draft.h"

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

#define DRAFT_PREFIX ".stepscope-incoming-"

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

/* A draft is locked while its writer lives. Its age covers file systems without locks. */
static void remove_dead_drafts(const char *root)
{
    DIR *listing = opendir(root);
    for (struct dirent *entry = NULL; listing != NULL && (entry = readdir(listing)) != NULL;) {
        int folder = span_starts_with(span_of(entry->d_name), DRAFT_PREFIX)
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

static stepscope_status open_sessions(capture_draft *draft, stepscope_error *error)
{
    int plugins = -1;
    TRY(enter_folder(draft->root, "plugins", &plugins, error));
    stepscope_status status = enter_folder(plugins, "profile", &draft->sessions, error);
    close(plugins);
    if (status == STEPSCOPE_OK && faccessat(draft->sessions, ".", W_OK, 0) != 0) {
        return error_from_errno(error, "plugins/profile");
    }
    return status;
}

/* Finds a full disk now, not after the recording. */
static stepscope_status try_writing(const capture_draft *draft, stepscope_error *error)
{
    static const char BLOCK[4096];
    int file = -1;
    TRY(capture_draft_open_spool(draft, &file, error));
    stepscope_status status = file_write_all(file, (span){BLOCK, sizeof BLOCK}, error);
    close(file);
    return status;
}

static stepscope_status open_in(capture_draft *draft, const char *local, stepscope_error *error)
{
    TRY(file_make_folders(local, error));
    char *root = realpath(local, NULL);
    if (root == NULL) {
        return error_from_errno(error, "%s", local);
    }
    remove_dead_drafts(root);
    snprintf(draft->name, sizeof draft->name, DRAFT_PREFIX "%016" PRIx64, random_unique_number());
    draft->path = text_format("%s/%s", root, draft->name);
    draft->root = open(root, FOLDER_FLAGS);
    free(root);
    if (draft->path == NULL || draft->root < 0) {
        return error_from_errno(error, "%s", local);
    }
    TRY(open_sessions(draft, error));
    TRY(enter_folder(draft->root, draft->name, &draft->folder, error));
    flock(draft->folder, LOCK_EX | LOCK_NB);
    return try_writing(draft, error);
}

stepscope_status capture_draft_open(capture_draft *draft, const char *logdir,
                                    stepscope_error *error)
{
    *draft = (capture_draft){.logdir = strdup(logdir), .root = -1, .folder = -1, .sessions = -1};
    buffer local = {0};
    stepscope_status status = draft->logdir == NULL ? error_no_memory(error)
                                                    : publish_local_logdir(logdir, &local, error);
    status = status == STEPSCOPE_OK ? open_in(draft, buffer_text(&local), error) : status;
    buffer_release(&local);
    if (status != STEPSCOPE_OK) {
        capture_draft_release(draft);
        return error_prefix(error, status, "cannot write to the logdir %s", logdir);
    }
    return STEPSCOPE_OK;
}

stepscope_status capture_draft_create_file(const capture_draft *draft, const char *name, int *file,
                                           stepscope_error *error)
{
    if (name[0] == '\0' || strchr(name, '/') != NULL) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "'%s' is not a file name", name);
    }
    *file = openat(draft->folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return *file < 0 ? error_from_errno(error, "cannot write %s", name) : STEPSCOPE_OK;
}

stepscope_status capture_draft_close_file(const capture_draft *draft, const char *name, int file,
                                          stepscope_status status, stepscope_error *error)
{
    if (status == STEPSCOPE_OK && fdatasync(file) != 0) {
        status = error_from_errno(error, "cannot write");
    }
    close(file);
    if (status != STEPSCOPE_OK) {
        unlinkat(draft->folder, name, 0);
        return error_prefix(error, status, "%s", name);
    }
    return STEPSCOPE_OK;
}

stepscope_status capture_draft_open_spool(const capture_draft *draft, int *file,
                                          stepscope_error *error)
{
    char name[32];
    snprintf(name, sizeof name, ".spool-%016" PRIx64, random_unique_number());
    TRY(capture_draft_create_file(draft, name, file, error));
    unlinkat(draft->folder, name, 0);
    return STEPSCOPE_OK;
}

static stepscope_status write_manifest(const capture_draft *draft, const capture_result *result,
                                       stepscope_error *error)
{
    int file = -1;
    TRY(capture_draft_create_file(draft, CAPTURE_MANIFEST_NAME, &file, error));
    buffer manifest = {0};
    capture_result_write_manifest(result, &manifest);
    stepscope_status status = manifest.failed ? error_no_memory(error)
                                              : file_write_all(file, buffer_span(&manifest), error);
    buffer_release(&manifest);
    return capture_draft_close_file(draft, CAPTURE_MANIFEST_NAME, file, status, error);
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
static stepscope_status publish(const capture_draft *draft, const capture_result *result,
                                stepscope_error *error)
{
    if (fstatat(draft->sessions, result->session, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0) {
        return STEPSCOPE_EXISTS;
    }
    unlinkat(draft->folder, CAPTURE_MANIFEST_NAME, 0);
    TRY(write_manifest(draft, result, error));
    fsync(draft->folder);
    if (renameat(draft->root, draft->name, draft->sessions, result->session) != 0) {
        return errno == ENOTEMPTY || errno == EEXIST
                   ? STEPSCOPE_EXISTS
                   : error_from_errno(error, "plugins/profile/%s", result->session);
    }
    fsync(draft->sessions);
    return STEPSCOPE_OK;
}

void capture_draft_commit(capture_draft *draft, capture_result *result)
{
    result->bytes = size_of_files(draft->path);
    stepscope_status status = STEPSCOPE_EXISTS;
    for (int64_t unix_ns = MIN_OF(result->start_unix_ns, INT64_MAX / 2); status == STEPSCOPE_EXISTS;
         unix_ns += NS_PER_SECOND) {
        session_name_at(result->session, unix_ns);
        status = publish(draft, result, &result->failure);
    }
    span logdir = span_without_end_slashes(span_of(draft->logdir));
    if (status != STEPSCOPE_OK) {
        error_write_prefix(&result->failure, "cannot save the capture in %s", draft->logdir);
        result->session[0] = '\0';
    } else if ((result->folder = text_format("%.*s/plugins/profile/%s", SPAN_PRINT(logdir),
                                             result->session)) == NULL) {
        (void)error_no_memory(&result->failure);
    }
}

void capture_draft_release(capture_draft *draft)
{
    if (draft->logdir == NULL) {
        return;
    }
    if (draft->folder >= 0) {
        (void)file_remove_tree(draft->path, NULL);
    }
    int descriptors[] = {draft->root, draft->folder, draft->sessions};
    for (size_t i = 0; i < ARRAY_COUNT(descriptors); i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
    free(draft->logdir);
    free(draft->path);
    *draft = (capture_draft){0};
}
