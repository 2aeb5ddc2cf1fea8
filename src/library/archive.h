/* The container of index and summary files: a run of sized sections that can be used in place.
 *
 *     "STEPSCOP" | kind and version (8 bytes) | { size (8) | 8 zeros | bytes | zeros to 16 }... |
 * checksum (8)
 *
 * Numbers are little-endian. One function describes a layout for both reading and writing. */
#pragma once

#include "base/buffer.h"
#include "model/names.h"

typedef struct archive {
    bool is_writing;
    bool borrows; /* Columns that are read point into the bytes, instead of being copied. */
    span rest;
    int descriptor;
    buffer pending;
    uint64_t checksum;
    stepscope_error fault; /* After the first, calls do nothing. */
} archive;

/* `label` has 8 characters, as "summary1". */
archive archive_write_to(int descriptor, const char *label);
archive archive_read_from(span bytes, const char *label, bool borrows);

/* Ends either. Reading has only succeeded if this does. */
stepscope_status archive_close(archive *file, stepscope_error *error);

static inline bool archive_is_sound(const archive *file)
{
    return file->fault.status == STEPSCOPE_OK;
}

/* Fails the archive unless `condition` holds. */
void archive_require(archive *file, bool condition);
void archive_require_memory(archive *file, bool condition);

/* Writes `bytes`, or gives the next section. */
span archive_span(archive *file, span bytes);
void archive_fixed(archive *file, void *data, size_t size);
void archive_items(archive *file, void *items_address, size_t *count, size_t *capacity,
                   size_t item_size);
void archive_names(archive *file, name_table *names);

/* A string for the caller to free. NULL and "" are both read as NULL. */
void archive_text(archive *file, char **text);

#define archive_value(file, value) archive_fixed(file, value, sizeof *(value))
#define archive_column(file, column)                                                               \
    archive_items(file, &(column)->items, &(column)->count, &(column)->capacity,                   \
                  sizeof *(column)->items)
