/* Inflates gzip a piece at a time, so that a reader can start early and keep what came before a
 * fault. */
#pragma once

#include "base/error.h"
#include "base/span.h"

typedef struct gzip_reader gzip_reader;

static inline bool gzip_has_magic(span bytes)
{
    return span_starts_with(bytes, "\x1f\x8b");
}

/* NULL without memory. `bytes` must outlive it. */
gzip_reader *gzip_reader_new(span bytes);
void gzip_reader_free(gzip_reader *in);

/* Inflates into `out`, across members. `*size` is below `capacity` only at the end or at a fault,
 * and the bytes before a fault are good. */
stepscope_status gzip_read(gzip_reader *in, char *out, size_t capacity, size_t *size,
                           stepscope_error *error);

/* How many compressed bytes have been read. */
size_t gzip_offset(const gzip_reader *in);
