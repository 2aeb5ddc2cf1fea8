#include "store/local.h"

#include "base/clock.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static store_facts facts_of(const struct stat *found)
{
    int64_t modified_ns =
        (int64_t)((uint64_t)found->st_mtim.tv_sec * NS_PER_SECOND) + found->st_mtim.tv_nsec;
    int64_t identity[] = {modified_ns, found->st_size, (int64_t)found->st_ino};
    return (store_facts){
        .is_folder = S_ISDIR(found->st_mode),
        .size = (uint64_t)found->st_size,
        .modified_unix_ns = modified_ns,
        .stamp = text_hash(TEXT_HASH_SEED, (span){(const char *)identity, sizeof identity}),
    };
}

static stepscope_status local_stat(const char *path, store_facts *out, stepscope_error *error)
{
    struct stat found;
    if (stat(path, &found) != 0) {
        return error_from_errno(error, "%s", path);
    }
    *out = facts_of(&found);
    return STEPSCOPE_OK;
}

typedef struct folder_walk {
    bool any_depth;
    char boundary[PATH_MAX]; /* Without links; empty for none. */
    size_t root_size;        /* Of the part of each path that is not listed. */
    store_listing *out;
    stepscope_error *error;
} folder_walk;

/* The folders that are being read, so that a link back to one is not followed. */
typedef struct ancestor {
    const struct ancestor *parent;
    dev_t device;
    ino_t inode;
} ancestor;

static bool is_ancestor(const ancestor *chain, const struct stat *folder)
{
    while (chain != NULL && (chain->device != folder->st_dev || chain->inode != folder->st_ino)) {
        chain = chain->parent;
    }
    return chain != NULL;
}

static bool stays_inside(const folder_walk *walk, const char *path)
{
    size_t size = strlen(walk->boundary);
    char real[PATH_MAX];
    return size <= 1 || (realpath(path, real) != NULL && strncmp(real, walk->boundary, size) == 0 &&
                         (real[size] == '/' || real[size] == '\0'));
}

static stepscope_status walk_folder(folder_walk *walk, const char *path, const ancestor *chain);

static stepscope_status walk_entry(folder_walk *walk, const char *path, const ancestor *chain)
{
    struct stat found;
    if (lstat(path, &found) != 0 ||
        (S_ISLNK(found.st_mode) && (!stays_inside(walk, path) || stat(path, &found) != 0))) {
        return STEPSCOPE_OK;
    }
    if (S_ISREG(found.st_mode)) {
        return store_listing_add(walk->out, path + walk->root_size, facts_of(&found), walk->error);
    }
    if (!S_ISDIR(found.st_mode) || !walk->any_depth || is_ancestor(chain, &found)) {
        return STEPSCOPE_OK;
    }
    /* A folder that is closed to us, or has just gone, must not hide the others. */
    stepscope_status status =
        walk_folder(walk, path, &(ancestor){chain, found.st_dev, found.st_ino});
    return status == STEPSCOPE_DENIED || status == STEPSCOPE_NOT_FOUND ? STEPSCOPE_OK : status;
}

static stepscope_status walk_folder(folder_walk *walk, const char *path, const ancestor *chain)
{
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return error_from_errno(walk->error, "%s", path);
    }
    stepscope_status status = STEPSCOPE_OK;
    for (struct dirent *entry; status == STEPSCOPE_OK && (entry = readdir(folder)) != NULL;) {
        if (entry->d_name[0] != '.') {
            char *child = text_format("%s/%s", path, entry->d_name);
            status = child == NULL ? error_no_memory(walk->error) : walk_entry(walk, child, chain);
            free(child);
        }
    }
    closedir(folder);
    return status;
}

static stepscope_status local_list(const char *folder, store_scope scope, store_listing *out,
                                   stepscope_error *error)
{
    folder_walk walk = {
        .any_depth = scope.any_depth, .root_size = strlen(folder) + 1, .out = out, .error = error};
    struct stat found;
    if (stat(folder, &found) != 0 ||
        (scope.boundary != NULL && realpath(scope.boundary, walk.boundary) == NULL)) {
        errno = errno == ENOTDIR ? ENOENT : errno;
        return error_from_errno(error, "%s", folder);
    }
    if (!S_ISDIR(found.st_mode)) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "%s: not a folder", folder);
    }
    if (!stays_inside(&walk, folder)) {
        return error_set(error, STEPSCOPE_DENIED, "%s: a link leads out of %s", folder,
                         scope.boundary);
    }
    return walk_folder(&walk, folder, &(ancestor){NULL, found.st_dev, found.st_ino});
}

static stepscope_status local_read_start(const char *path, size_t max_bytes, buffer *out,
                                         stepscope_error *error)
{
    char *room = buffer_room(out, max_bytes);
    if (room == NULL) {
        return error_no_memory(error);
    }
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return error_from_errno(error, "%s", path);
    }
    ssize_t size = read(descriptor, room, max_bytes);
    stepscope_status status = size < 0 ? error_from_errno(error, "%s", path) : STEPSCOPE_OK;
    out->size += (size_t)MAX_OF(size, 0);
    close(descriptor);
    return status;
}

static stepscope_status local_fetch(const char *path, buffer *local_path, stepscope_error *error)
{
    buffer_append_text(local_path, path);
    return buffer_status(local_path, error);
}

static stepscope_status make_parent(const char *path, stepscope_error *error)
{
    const char *slash = strrchr(path, '/');
    char *parent = strndup(path, slash == NULL ? 0 : (size_t)(slash - path));
    stepscope_status status =
        parent == NULL ? error_no_memory(error) : file_make_folders(parent, error);
    free(parent);
    return status;
}

static stepscope_status write_in_place(span bytes, const char *path, file_conflict conflict,
                                       stepscope_error *error)
{
    int mode = conflict == FILE_KEEP_EXISTING ? O_EXCL : O_TRUNC;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666);
    if (descriptor < 0) {
        return error_from_errno(error, "cannot write %s", path);
    }
    /* The mount uploads on fsync or close, so that is where it fails. */
    bool written =
        file_write_all(descriptor, bytes, NULL) == STEPSCOPE_OK && fsync(descriptor) == 0;
    if (close(descriptor) == 0 && written) {
        return STEPSCOPE_OK;
    }
    stepscope_status status = error_from_errno(error, "cannot write %s", path);
    unlink(path);
    return status;
}

static bool holds_already(const char *path, span bytes)
{
    mapped_file existing = {0};
    bool same = mapped_file_open_watched(&existing, path, FILE_OF_USER, NULL) == STEPSCOPE_OK &&
                span_equal(existing.bytes, bytes) && !mapped_file_has_changed(&existing);
    mapped_file_release(&existing);
    return same;
}

static stepscope_status local_put(span bytes, const char *to, file_conflict conflict,
                                  stepscope_error *error)
{
    if (holds_already(to, bytes)) {
        return STEPSCOPE_OK;
    }
    TRY(make_parent(to, error));
    return file_write_whole(to, bytes, conflict, error);
}

stepscope_status local_put_in_mount(span bytes, const char *to, file_conflict conflict,
                                    stepscope_error *error)
{
    if (holds_already(to, bytes)) {
        return STEPSCOPE_OK;
    }
    TRY(make_parent(to, error));
    return write_in_place(bytes, to, conflict, error);
}

const store_backend LOCAL_STORE = {
    .stat = local_stat,
    .list = local_list,
    .read_start = local_read_start,
    .fetch = local_fetch,
    .put = local_put,
    .remove = file_remove_tree,
};
