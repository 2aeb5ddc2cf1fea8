/* A protobuf message of any size, written in bounded memory.
 *
 * Writers append to `tail`, and call spool_flush() now and then, which moves a large tail to a
 * temporary file. A nested message's length is filled in afterwards, wherever its place is by then.
 * Where no file can be written the message stays in memory, so a full disk loses nothing. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum { SPOOL_TAIL_BYTES = 32 << 20 };

/* A zeroed one is empty. `tail.failed` says that memory ran out. */
typedef struct spool {
    buffer tail;
    int file; /* Above 0 once it holds anything. */
    uint64_t file_size;
    bool stays_in_memory;
} spool;

/* No mark of proto_begin() may be open. */
void spool_flush(spool *self);

void spool_append(spool *self, span bytes);
void spool_append_file(spool *self, int descriptor, uint64_t size);

/* A nested message of up to 32 GiB: pass what spool_begin() returned to spool_end(). */
uint64_t spool_begin(spool *self, uint32_t number);
void spool_end(spool *self, uint64_t mark);

/* Afterwards the message is wholly in `file`, or if that is 0, wholly in `tail`. */
void spool_finish(spool *self);
void spool_release(spool *self);
