/* The container of the cache's files and of shards: a run of sized sections, and a checksum.
 *
 *     "STEPSCOP", then a label of 8 bytes that ends in the version
 *     for each section: its size in 8 bytes, 8 zeros, its bytes, and zeros to a multiple of 16
 *     the checksum, in 8 bytes
 *
 * Numbers are little-endian. Every call both writes and reads, so one function describes a layout
 * for both ways. Columns are copied out as they are read: they index each other, and would lead a
 * tool outside its arrays if the file were overwritten after they had been checked. */
#pragma once

#include "base/buffer.h"
#include "model/names.h"

typedef struct section_file {
    bool is_writing;
    int version;
    span rest;
    int descriptor;
    buffer pending;
    uint64_t checksum;
    stepscope_error fault; /* After the first, calls do nothing. */
} section_file;

/* `label` has 8 characters, as "summary2". Reading also accepts the earlier versions. */
section_file section_file_write_to(int descriptor, const char *label);
section_file section_file_read_from(span bytes, const char *label);

/* Ends either. Reading has only succeeded if this does. */
stepscope_status section_file_close(section_file *file, stepscope_error *error);

static inline bool section_file_is_sound(const section_file *file)
{
    return file->fault.status == STEPSCOPE_OK;
}

/* Fails the file unless `condition` holds. */
void section_require(section_file *file, bool condition);
void section_require_memory(section_file *file, bool condition);

/* Writes `bytes`, or gives the next section. */
span section_span(section_file *file, span bytes);
void section_fixed(section_file *file, void *data, size_t size);
void section_items(section_file *file, void *items_address, size_t *count, size_t *capacity,
                   size_t item_size);
void section_names(section_file *file, name_table *names);

/* A string for the caller to free. NULL and "" are both read as NULL. */
void section_text(section_file *file, char **text);

#define section_value(file, value) section_fixed(file, value, sizeof *(value))
#define section_column(file, column)                                                               \
    section_items(file, &(column)->items, &(column)->count, &(column)->capacity,                   \
                  sizeof *(column)->items)
