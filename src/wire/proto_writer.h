/* Appends protobuf fields to a buffer. */
#pragma once

#include "base/buffer.h"
#include "wire/proto_reader.h"

enum { PROTO_MAX_VARINT_BYTES = 10 };

/* For hot loops that have reserved their room. Returns the byte after the varint. */
static inline char *proto_put_varint(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        *at++ = (char)(value | 0x80);
    }
    *at++ = (char)value;
    return at;
}

void proto_write_varint(buffer *out, uint32_t number, uint64_t value);
void proto_write_double(buffer *out, uint32_t number, double value);
void proto_write_bytes(buffer *out, uint32_t number, span bytes);

/* Invalid UTF-8 is replaced, because Google's parsers refuse a whole message for it. */
void proto_write_string(buffer *out, uint32_t number, span text);

/* A nested message: pass what proto_begin() returned to proto_end(). */
size_t proto_begin(buffer *out, uint32_t number);
void proto_end(buffer *out, size_t mark);

/* The same for a message of up to 32 GiB, which is never moved: its length is padded instead. */
size_t proto_begin_large(buffer *out, uint32_t number);
void proto_end_large(buffer *out, size_t mark);
