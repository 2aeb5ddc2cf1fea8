/* Conveniences for small protobuf messages, where a search for each field costs nothing. */
#pragma once

#include "wire/proto_reader.h"

/* The first field of that number, or one that is 0 and empty. */
static inline proto_field proto_find(proto_reader in, uint32_t number)
{
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == number) {
            return field;
        }
    }
    return (proto_field){.bytes = SPAN("")};
}

/* The integers in one occurrence of a repeated field: many if it is packed, else one. */
typedef struct proto_numbers {
    proto_reader packed;
    uint64_t single;
    bool has_single;
} proto_numbers;

static inline proto_numbers proto_numbers_of(const proto_field *field)
{
    return (proto_numbers){proto_reader_of(field->bytes), field->value, field->type != PROTO_BYTES};
}

static inline bool proto_next_number(proto_numbers *values, uint64_t *out)
{
    if (values->has_single) {
        values->has_single = false;
        *out = values->single;
        return true;
    }
    const uint8_t *after = proto_read_varint(values->packed.at, values->packed.end, out);
    values->packed.at = after == NULL ? values->packed.end : after;
    return after != NULL;
}
