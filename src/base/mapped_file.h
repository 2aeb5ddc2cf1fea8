/* A local file, read in place. */
#pragma once

#include "base/error.h"
#include "base/span.h"

typedef struct mapped_file {
    span bytes;
} mapped_file;

/* Maps a regular file for reading. An empty file gives an empty span. */
stepscope_status mapped_file_open(mapped_file *file, const char *path, stepscope_error *error);
stepscope_status mapped_file_of(mapped_file *file, int descriptor, stepscope_error *error);
void mapped_file_release(mapped_file *file);
