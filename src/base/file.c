#include "base/file.h"

#include "base/random.h"
#include "base/text.h"
#include "base/url.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

stepscope_status file_read(const char *path, size_t max_bytes, buffer *out, stepscope_error *error)
{
    enum { CHUNK = 16384 };
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return error_from_errno(error, "%s", path);
    }
    stepscope_status status = STEPSCOPE_OK;
    size_t first = out->size;
    for (ssize_t size = 1; size != 0 && status == STEPSCOPE_OK;) {
        char *room = buffer_room(out, CHUNK);
        if (room == NULL) {
            status = error_no_memory(error);
        } else if ((size = read(descriptor, room, CHUNK)) < 0) {
            status = errno == EINTR ? STEPSCOPE_OK : error_from_errno(error, "%s", path);
        } else if ((out->size += (size_t)size) - first > max_bytes) {
            status = error_set(error, STEPSCOPE_TOO_LARGE, "%s: over %zu bytes", path, max_bytes);
        }
    }
    close(descriptor);
    return status;
}

const char *file_read_text(buffer *text, const char *path_format, ...)
{
    enum { MAX_BYTES = 1 << 20 };
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    text->size = 0;
    return file_read(path, MAX_BYTES, text, NULL) == STEPSCOPE_OK ? buffer_text(text) : "";
}

stepscope_status file_write_all(int descriptor, span bytes, stepscope_error *error)
{
    while (bytes.size > 0) {
        ssize_t size = write(descriptor, bytes.data, bytes.size);
        if (size < 0 && errno != EINTR) {
            return error_from_errno(error, "cannot write");
        }
        if (size > 0) {
            bytes = (span){bytes.data + size, bytes.size - (size_t)size};
        }
    }
    return STEPSCOPE_OK;
}

/* To the kernel, a URL is a path below a folder with a name like "gs:". */
static stepscope_status refuse_url(const char *path, stepscope_error *error)
{
    return url_split(path, NULL)
               ? error_set(error, STEPSCOPE_BAD_ARGUMENT, "'%.80s' is not a local path", path)
               : STEPSCOPE_OK;
}

stepscope_status pending_file_open(pending_file *file, const char *path, stepscope_error *error)
{
    *file = (pending_file){.descriptor = -1};
    TRY(refuse_url(path, error));
    const char *slash = strrchr(path, '/');
    int folder_size = slash == NULL ? 0 : (int)(slash - path) + 1;
    char *temporary =
        text_format("%.*s.stepscope-%" PRIx64 ".tmp", folder_size, path, random_unique_number());
    file->path = strdup(path);
    stepscope_status status = STEPSCOPE_OK;
    if (temporary == NULL || file->path == NULL) {
        status = error_no_memory(error);
    } else {
        file->descriptor = open(temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        status = file->descriptor < 0 ? error_from_errno(error, "cannot write %s", path) : status;
    }
    if (status != STEPSCOPE_OK) {
        free(temporary);
        pending_file_release(file);
        return status;
    }
    file->temporary_path = temporary;
    return STEPSCOPE_OK;
}

static int rename_keeping_existing(const char *from, const char *to)
{
    int result = renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
    if (result == 0 || (errno != EINVAL && errno != ENOSYS)) {
        return result;
    }
    /* NFS lacks that flag, but has hard links. */
    return link(from, to) == 0 ? unlink(from) : -1;
}

stepscope_status pending_file_commit(pending_file *file, file_conflict conflict,
                                     stepscope_error *error)
{
    if (fdatasync(file->descriptor) != 0 ||
        (conflict == FILE_REPLACE_EXISTING
             ? rename(file->temporary_path, file->path)
             : rename_keeping_existing(file->temporary_path, file->path)) != 0) {
        return error_from_errno(error, "cannot write %s", file->path);
    }
    close(file->descriptor);
    free(file->temporary_path);
    file->temporary_path = NULL;
    return STEPSCOPE_OK;
}

void pending_file_release(pending_file *file)
{
    if (file->temporary_path != NULL) {
        close(file->descriptor);
        unlink(file->temporary_path);
    }
    free(file->temporary_path);
    free(file->path);
    *file = (pending_file){0};
}

stepscope_status file_write_whole(const char *path, span bytes, file_conflict conflict,
                                  stepscope_error *error)
{
    pending_file file = {0};
    TRY(pending_file_open(&file, path, error));
    stepscope_status status = file_write_all(file.descriptor, bytes, error);
    status = status == STEPSCOPE_OK ? pending_file_commit(&file, conflict, error)
                                    : error_prefix(error, status, "%s", path);
    pending_file_release(&file);
    return status;
}

stepscope_status file_make_folders(const char *path, stepscope_error *error)
{
    TRY(refuse_url(path, error));
    char *partial = strdup(path);
    if (partial == NULL) {
        return error_no_memory(error);
    }
    stepscope_status status = STEPSCOPE_OK;
    size_t size = strlen(path);
    for (size_t end = 1; end <= size && status == STEPSCOPE_OK; end++) {
        if (end < size && path[end] != '/') {
            continue;
        }
        partial[end] = '\0';
        struct stat facts;
        if (mkdir(partial, 0777) != 0) {
            int cause = errno == EEXIST ? ENOTDIR : errno;
            if (stat(partial, &facts) != 0 || !S_ISDIR(facts.st_mode)) {
                errno = cause;
                status = error_from_errno(error, "cannot create %s", partial);
            }
        }
        partial[end] = path[end];
    }
    free(partial);
    return status;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts;
    (void)kind;
    (void)walk;
    return remove(path);
}

stepscope_status file_remove_tree(const char *path, stepscope_error *error)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0) {
        return error_from_errno(error, "cannot remove %s", path);
    }
    return STEPSCOPE_OK;
}

stepscope_status file_cache_folder(const char *name, buffer *out, stepscope_error *error)
{
    size_t first = out->size;
    const char *root = NULL;
    if ((root = text_from_environment("STEPSCOPE_CACHE_DIR")) != NULL) {
        buffer_printf(out, "%s/%s", root, name);
    } else if ((root = text_from_environment("XDG_CACHE_HOME")) != NULL) {
        buffer_printf(out, "%s/stepscope/%s", root, name);
    } else if ((root = text_from_environment("HOME")) != NULL) {
        buffer_printf(out, "%s/.cache/stepscope/%s", root, name);
    } else {
        return error_set(error, STEPSCOPE_NOT_FOUND, "no cache folder: set STEPSCOPE_CACHE_DIR");
    }
    TRY(buffer_status(out, error));
    return file_make_folders(buffer_text(out) + first, error);
}
