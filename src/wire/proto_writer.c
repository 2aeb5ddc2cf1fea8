#include "wire/proto_writer.h"

#include "base/text.h"

static void write_key_and_varint(buffer *out, uint32_t number, proto_type type, uint64_t value)
{
    char *at = buffer_room(out, (size_t)2 * PROTO_MAX_VARINT_BYTES);
    if (at != NULL) {
        at = proto_put_varint(proto_put_varint(at, (uint64_t)number << 3 | type), value);
        out->size = (size_t)(at - out->data);
    }
}

void proto_write_varint(buffer *out, uint32_t number, uint64_t value)
{
    write_key_and_varint(out, number, PROTO_VARINT, value);
}

void proto_write_double(buffer *out, uint32_t number, double value)
{
    char key[PROTO_MAX_VARINT_BYTES];
    char *end = proto_put_varint(key, (uint64_t)number << 3 | PROTO_FIXED64);
    buffer_append(out, key, (size_t)(end - key));
    buffer_append(out, &value, sizeof value);
}

/* The key and length of a field whose `size` bytes the caller sends next. */
static void proto_write_header(buffer *out, uint32_t number, uint64_t size)
{
    write_key_and_varint(out, number, PROTO_BYTES, size);
}

void proto_write_bytes(buffer *out, uint32_t number, span bytes)
{
    proto_write_header(out, number, bytes.size);
    buffer_append(out, bytes.data, bytes.size);
}

void proto_write_string(buffer *out, uint32_t number, span text)
{
    size_t mark = proto_begin(out, number);
    text_append_utf8(out, text);
    proto_end(out, mark);
}

size_t proto_begin(buffer *out, uint32_t number)
{
    proto_write_header(out, number, 0);
    return out->size;
}

/* One byte was set aside for the length. Most messages fit it; a longer one is moved up. */
void proto_end(buffer *out, size_t mark)
{
    size_t size = out->size - mark;
    char length[PROTO_MAX_VARINT_BYTES];
    size_t extra = (size_t)(proto_put_varint(length, size) - length) - 1;
    if (buffer_room(out, extra) == NULL) {
        return;
    }
    if (extra > 0) {
        memmove(out->data + mark + extra, out->data + mark, size);
    }
    memcpy(out->data + mark - 1, length, extra + 1);
    out->size += extra;
}

enum { LARGE_LENGTH_BYTES = 5 };

size_t proto_begin_large(buffer *out, uint32_t number)
{
    proto_write_header(out, number, UINT64_C(1) << 7 * (LARGE_LENGTH_BYTES - 1));
    return out->size;
}

void proto_end_large(buffer *out, size_t mark)
{
    size_t size = out->size - mark;
    for (size_t left = LARGE_LENGTH_BYTES; left > 0 && !out->failed; left--, size >>= 7) {
        out->data[mark - left] = (char)((size & 0x7f) | (left > 1 ? 0x80 : 0));
    }
}
