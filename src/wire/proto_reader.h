/* A cursor over protobuf bytes, parsed in place.
 *
 *     proto_reader in = proto_reader_of(bytes);
 *     for (proto_field field; proto_next(&in, &field);) { ... }
 *     return proto_status(&in, error);
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

typedef enum proto_type {
    PROTO_VARINT = 0,
    PROTO_FIXED64 = 1,
    PROTO_BYTES = 2,
    PROTO_FIXED32 = 5,
} proto_type;

typedef enum proto_fault { PROTO_SOUND, PROTO_CUT_SHORT, PROTO_MALFORMED } proto_fault;

typedef struct proto_reader {
    const uint8_t *at; /* After a fault, the start of the faulty field. */
    const uint8_t *end;
    const uint8_t *origin; /* Byte 0 in messages. */
    proto_fault fault;
} proto_reader;

typedef struct proto_field {
    uint32_t number;
    proto_type type;
    uint64_t value; /* The number's bits, or for PROTO_BYTES the declared length. */
    span bytes;     /* Empty unless PROTO_BYTES. In a field cut short, the part that is there. */
} proto_field;

static inline proto_reader proto_reader_of(span bytes)
{
    const uint8_t *data = (const uint8_t *)(bytes.data == NULL ? "" : bytes.data);
    return (proto_reader){data, data + bytes.size, data, PROTO_SOUND};
}

/* A cursor over a nested message, whose errors count bytes as its parent's do. */
static inline proto_reader proto_enter(const proto_reader *parent, const proto_field *field)
{
    const uint8_t *data = (const uint8_t *)field->bytes.data;
    return (proto_reader){data, data + field->bytes.size, parent->origin, PROTO_SOUND};
}

/* Returns the byte after the varint, or NULL. */
static inline const uint8_t *proto_read_varint(const uint8_t *at, const uint8_t *end, uint64_t *out)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 70; shift += 7) {
        uint8_t byte = *at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *out = value;
            return at;
        }
    }
    return NULL;
}

/* proto_read_varint() without a branch for each byte, for numbers that are usually long, such as
 * times. Eight bytes must be readable at `at`; the caller checks the result against its message. */
static inline const uint8_t *proto_read_long_varint(const uint8_t *at, const uint8_t *end,
                                                    uint64_t *out)
{
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    uint64_t last_bits = ~word & UINT64_C(0x8080808080808080);
    if (last_bits == 0) {
        return proto_read_varint(at, end, out);
    }
    word &= (last_bits ^ (last_bits - 1)) & UINT64_C(0x7f7f7f7f7f7f7f7f);
    word = (word & UINT64_C(0x007f007f007f007f)) | (word & UINT64_C(0x7f007f007f007f00)) >> 1;
    word = (word & UINT64_C(0x00003fff00003fff)) | (word & UINT64_C(0x3fff00003fff0000)) >> 2;
    *out = (word & UINT64_C(0x000000000fffffff)) | (word & UINT64_C(0x0fffffff00000000)) >> 4;
    return at + __builtin_ctzll(last_bits) / 8 + 1;
}

/* False at the end of the message, and at a fault. */
static inline bool proto_next(proto_reader *in, proto_field *field)
{
    *field = (proto_field){.bytes = {(const char *)in->at, 0}};
    if (in->at == in->end) {
        return false;
    }
    uint64_t key = 0;
    const uint8_t *at = proto_read_varint(in->at, in->end, &key);
    field->number = (uint32_t)(key >> 3);
    field->type = (proto_type)(key & 7);
    bool fixed = field->type == PROTO_FIXED64 || field->type == PROTO_FIXED32;
    if (at != NULL && (field->number == 0 || key > UINT32_MAX ||
                       (!fixed && field->type != PROTO_VARINT && field->type != PROTO_BYTES))) {
        in->fault = PROTO_MALFORMED;
        return false;
    }
    if (at != NULL && fixed) {
        size_t size = field->type == PROTO_FIXED64 ? 8 : 4;
        at = (size_t)(in->end - at) < size ? NULL : (memcpy(&field->value, at, size), at + size);
    } else if (at != NULL) {
        at = proto_read_varint(at, in->end, &field->value);
    }
    if (at == NULL) {
        in->fault = in->end - in->at < 15 ? PROTO_CUT_SHORT : PROTO_MALFORMED;
        return false;
    }
    if (field->type == PROTO_BYTES) {
        size_t remaining = (size_t)(in->end - at);
        field->bytes =
            (span){(const char *)at, field->value > remaining ? remaining : field->value};
        if (field->value > remaining) {
            in->fault = PROTO_CUT_SHORT;
            return false;
        }
        at += field->value;
    }
    in->at = at;
    return true;
}

static inline double proto_double(const proto_field *field)
{
    double value = 0;
    memcpy(&value, &field->value, sizeof value);
    return value;
}

/* OK, or the fault that stopped the cursor, with its byte offset. */
stepscope_status proto_status(const proto_reader *in, stepscope_error *error);
/* The same for a whole message, without looking inside its fields. */
stepscope_status proto_check_framing(span bytes, stepscope_error *error);

/* The contents of the field that starts at `offset`. */
proto_reader proto_message_at(span file, uint64_t offset);
