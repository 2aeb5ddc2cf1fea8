#include "wire/gzip.h"

#include "base/array.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

/* zlib counts in 32 bits. */
enum { MAX_PIECE = 1 << 30, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

struct gzip_reader {
    z_stream stream;
    span bytes;
    bool ended;
};

gzip_reader *gzip_reader_new(span bytes)
{
    gzip_reader *in = calloc(1, sizeof *in);
    if (in == NULL || inflateInit2(&in->stream, GZIP_WINDOW_BITS) != Z_OK) {
        free(in);
        return NULL;
    }
    in->bytes = bytes;
    in->stream.next_in = (const Bytef *)bytes.data;
    return in;
}

void gzip_reader_free(gzip_reader *in)
{
    if (in != NULL) {
        inflateEnd(&in->stream);
        free(in);
    }
}

size_t gzip_offset(const gzip_reader *in)
{
    return (size_t)((const char *)in->stream.next_in - in->bytes.data);
}

stepscope_status gzip_read(gzip_reader *in, char *out, size_t capacity, size_t *size,
                           stepscope_error *error)
{
    z_stream *stream = &in->stream;
    for (*size = 0; *size < capacity && !in->ended;) {
        stream->avail_in = (uInt)MIN_OF(in->bytes.size - gzip_offset(in), MAX_PIECE);
        stream->next_out = (Bytef *)out + *size;
        stream->avail_out = (uInt)MIN_OF(capacity - *size, MAX_PIECE);
        int result = inflate(stream, Z_NO_FLUSH);
        *size = (size_t)((char *)stream->next_out - out);
        size_t offset = gzip_offset(in);
        if (result == Z_STREAM_END) {
            span rest = {in->bytes.data + offset, in->bytes.size - offset};
            in->ended = !gzip_has_magic(rest) || inflateReset(stream) != Z_OK;
        } else if (result == Z_MEM_ERROR) {
            return error_no_memory(error);
        } else if (result == Z_BUF_ERROR) {
            return error_set(error, STEPSCOPE_BAD_DATA, "byte %zu: the gzip data is cut short",
                             offset);
        } else if (result != Z_OK) {
            return error_set(error, STEPSCOPE_BAD_DATA, "byte %zu: the gzip data is damaged (%s)",
                             offset, stream->msg == NULL ? "unknown cause" : stream->msg);
        }
    }
    return STEPSCOPE_OK;
}
