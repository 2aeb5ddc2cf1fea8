#include "formats/inflation.h"

#include "base/setting.h"

#include <inttypes.h>

enum { LARGEST_PIECE = 8 * MIB };

/* Traces shrink 10 to 50 times, and deflate's limit is 1032. A file that is out to fill the disk
 * is stopped early, and a real one of any size is not. */
uint64_t inflation_limit(size_t compressed_size)
{
    return setting_megabytes("STEPSCOPE_MAX_INFLATED_MB",
                             MAX_OF(1024 * MIB, (uint64_t)compressed_size * 250));
}

static size_t piece_size(const inflation *self)
{
    return MIN_OF(self->packed.bytes.size * 16, LARGEST_PIECE);
}

static void stop(inflation *self)
{
    gzip_reader_free(self->in);
    self->in = NULL;
}

void inflation_begin(inflation *self, source *file, uint64_t limit, load_progress *progress)
{
    *self = (inflation){.limit = limit, .progress = progress};
    if (!gzip_has_magic(file->bytes)) {
        return;
    }
    self->file = file;
    self->packed = *file;
    *file = (source){.format = file->format};
    self->in = gzip_reader_new(self->packed.bytes);
    if (self->in == NULL) {
        (void)error_no_memory(&self->fault);
    }
    inflation_prepare(self);
    inflation_advance(self);
    inflation_prepare(self);
}

bool inflation_has_room(const inflation *self)
{
    return inflation_has_ended(self) || self->out.count + piece_size(self) <= self->out.capacity;
}

void inflation_prepare(inflation *self)
{
    if (self->file == NULL) {
        return;
    }
    if (self->out.count > self->limit && !inflation_has_ended(self)) {
        (void)error_set(&self->fault, STEPSCOPE_TOO_LARGE,
                        "inflates to more than %" PRIu64
                        " MB; if that is right, raise STEPSCOPE_MAX_INFLATED_MB",
                        self->limit / MIB);
        stop(self);
    } else if (!inflation_has_room(self) &&
               !column_reserve(&self->out, self->out.count + piece_size(self))) {
        (void)error_no_memory(&self->fault);
        stop(self);
    }
    self->file->storage = self->out.items;
    self->file->bytes = (span){self->out.count == 0 ? "" : self->out.items, self->out.count};
}

void inflation_advance(inflation *self)
{
    if (inflation_has_ended(self)) {
        return;
    }
    size_t offset = gzip_offset(self->in);
    size_t size = 0;
    stepscope_status status = gzip_read(self->in, self->out.items + self->out.count,
                                        piece_size(self), &size, &self->fault);
    self->out.count += size;
    if (self->progress != NULL) {
        self->progress->total_bytes += size;
    }
    load_progress_add(self->progress, gzip_offset(self->in) - offset);
    if (status != STEPSCOPE_OK || size < piece_size(self)) {
        stop(self);
    }
}

void inflation_complete(inflation *self)
{
    for (inflation_prepare(self); !inflation_has_ended(self); inflation_prepare(self)) {
        inflation_advance(self);
    }
}

stepscope_status inflation_end(inflation *self, stepscope_error *damage, stepscope_error *error)
{
    inflation_complete(self);
    if (mapped_file_has_changed(&self->packed.file)) {
        error_write(&self->fault, STEPSCOPE_IO_ERROR, FILE_CHANGED_MESSAGE);
    }
    source_release(&self->packed);
    if (self->fault.status == STEPSCOPE_BAD_DATA && self->out.count > 0) {
        *damage = self->fault;
    } else if (self->fault.status != STEPSCOPE_OK) {
        *error = self->fault;
        return error->status;
    }
    return STEPSCOPE_OK;
}
