/* A local file, read in place.
 *
 * A mapping shows the file as it is now. If another program writes over it, as `cp` does, the bytes
 * change under the reader, and reading past its new end raises SIGBUS. So a file that others may
 * write is opened as watched. What it has lost then reads as zeros, and the reader, which must
 * be safe on any bytes, calls mapped_file_check() before it believes or keeps a result. */
#pragma once

#include "base/error.h"
#include "base/span.h"

typedef struct mapped_file {
    span bytes;
    struct file_watch *watch; /* NULL unless it is watched. */
} mapped_file;

/* Maps a regular file for reading. An empty file gives an empty span. */
stepscope_status mapped_file_open(mapped_file *file, const char *path, stepscope_error *error);
stepscope_status mapped_file_of(mapped_file *file, int descriptor, stepscope_error *error);
void mapped_file_release(mapped_file *file);

typedef enum file_owner {
    FILE_OF_USER,
    FILE_OF_CACHE, /* Other processes mark it as used, or remove it, which changes no byte. */
} file_owner;

/* The first call installs a handler for SIGBUS, so this is not for use in a trainer. */
stepscope_status mapped_file_open_watched(mapped_file *file, const char *path, file_owner owner,
                                          stepscope_error *error);

#define FILE_CHANGED_MESSAGE "the file changed while it was being read; try again once it is whole"

/* Whether anything read so far may differ from the file as it was opened. False unless watched. */
bool mapped_file_has_changed(const mapped_file *file);

/* The same, as an error that names the file. */
stepscope_status mapped_file_check(const mapped_file *file, stepscope_error *error);
