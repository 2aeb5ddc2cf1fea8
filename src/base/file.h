/* Local files. Errors name the path, where the function is given one. */
#pragma once

#include "base/buffer.h"
#include "base/mapped_file.h"

/* Appends the contents; also right for /proc, whose files have no size. */
stepscope_status file_read(const char *path, size_t max_bytes, buffer *out, stepscope_error *error);
/* Replaces `text` by a small file, such as one in /proc, and returns it; "" if it cannot be read.
 */
const char *file_read_text(buffer *text, const char *path_format, ...) PRINTF_LIKE(2);
stepscope_status file_write_all(int descriptor, span bytes, stepscope_error *error);

/* A file that gets its name only when it is whole. */
typedef struct pending_file {
    int descriptor;
    char *path;
    char *temporary_path; /* NULL unless open. */
} pending_file;

typedef enum file_conflict { FILE_KEEP_EXISTING, FILE_REPLACE_EXISTING } file_conflict;

stepscope_status pending_file_open(pending_file *file, const char *path, stepscope_error *error);
stepscope_status pending_file_commit(pending_file *file, file_conflict conflict,
                                     stepscope_error *error);
/* Discards the file unless it was committed. Accepts a zeroed value. */
void pending_file_release(pending_file *file);

stepscope_status file_write_whole(const char *path, span bytes, file_conflict conflict,
                                  stepscope_error *error);

stepscope_status file_make_folders(const char *path, stepscope_error *error);

/* Removes a file, or a folder with all below it. Links are removed, never followed. */
stepscope_status file_remove_tree(const char *path, stepscope_error *error);

/* Appends the path of `name` under the user's cache folder, and creates it as a folder. */
stepscope_status file_cache_folder(const char *name, buffer *out, stepscope_error *error);
