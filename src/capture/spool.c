#include "capture/spool.h"

#include "base/array.h"
#include "base/file.h"
#include "base/temporary.h"
#include "base/text.h"
#include "wire/proto_writer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 20, LENGTH_BYTES = 5 };

static void read_piece(buffer *out, int descriptor, uint64_t offset, size_t size)
{
    char *room = buffer_room(out, size);
    out->failed |= room == NULL || pread(descriptor, room, size, (off_t)offset) != (ssize_t)size;
    out->size += out->failed ? 0 : size;
}

static void return_to_memory(spool *self)
{
    buffer whole = {.failed = self->tail.failed};
    for (uint64_t done = 0; done < self->file_size; done += PIECE_BYTES) {
        read_piece(&whole, self->file, done, MIN_OF(PIECE_BYTES, self->file_size - done));
    }
    buffer_append(&whole, self->tail.data, self->tail.size);
    spool_release(self);
    *self = (spool){.tail = whole, .stays_in_memory = true};
}

static int open_file(void)
{
    char *path = text_format("%s/stepscope-spool-XXXXXX", temporary_root_on_disk());
    int file = path == NULL ? -1 : mkostemp(path, O_CLOEXEC);
    if (file >= 0) {
        unlink(path);
    }
    free(path);
    return MAX_OF(file, 0);
}

static void write_tail(spool *self)
{
    self->file = self->file > 0 ? self->file : open_file();
    if (self->file == 0 ||
        file_write_all(self->file, buffer_span(&self->tail), NULL) != STEPSCOPE_OK) {
        return_to_memory(self);
        return;
    }
    self->file_size += self->tail.size;
    self->tail.size = 0;
}

void spool_flush(spool *self)
{
    if (self->tail.size >= SPOOL_TAIL_BYTES && !self->stays_in_memory) {
        write_tail(self);
    }
}

void spool_append(spool *self, span bytes)
{
    for (size_t done = 0; done < bytes.size; done += PIECE_BYTES) {
        buffer_append(&self->tail, bytes.data + done, MIN_OF(PIECE_BYTES, bytes.size - done));
        spool_flush(self);
    }
}

void spool_append_file(spool *self, int descriptor, uint64_t size)
{
    for (uint64_t done = 0; done < size && !self->tail.failed; done += PIECE_BYTES) {
        read_piece(&self->tail, descriptor, done, MIN_OF(PIECE_BYTES, size - done));
        spool_flush(self);
    }
}

uint64_t spool_begin(spool *self, uint32_t number)
{
    return self->file_size + proto_begin_large(&self->tail, number);
}

void spool_end(spool *self, uint64_t mark)
{
    if (self->tail.failed || mark > self->file_size) {
        proto_end_large(&self->tail, mark - self->file_size);
        return;
    }
    uint64_t size = self->file_size + self->tail.size - mark;
    char length[LENGTH_BYTES];
    for (size_t i = 0; i < LENGTH_BYTES; i++, size >>= 7) {
        length[i] = (char)((size & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
    }
    self->tail.failed |=
        pwrite(self->file, length, LENGTH_BYTES, (off_t)(mark - LENGTH_BYTES)) != LENGTH_BYTES;
}

void spool_finish(spool *self)
{
    if (self->file > 0) {
        write_tail(self);
    }
    if (self->file > 0 && !self->tail.failed) {
        buffer_release(&self->tail);
    }
}

void spool_release(spool *self)
{
    if (self->file > 0) {
        close(self->file);
    }
    buffer_release(&self->tail);
    *self = (spool){0};
}
