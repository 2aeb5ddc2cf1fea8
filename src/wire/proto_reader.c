#include "wire/proto_reader.h"

#include <inttypes.h>

stepscope_status proto_status(const proto_reader *in, stepscope_error *error)
{
    if (in->fault == PROTO_SOUND) {
        return STEPSCOPE_OK;
    }
    size_t offset = (size_t)(in->at - in->origin);
    if (in->fault == PROTO_MALFORMED) {
        return error_set(error, STEPSCOPE_BAD_DATA, "byte %zu: not a protobuf field", offset);
    }
    proto_reader again = *in;
    proto_field field;
    (void)proto_next(&again, &field);
    if (field.type == PROTO_BYTES && field.value > 0) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "byte %zu: field needs %" PRIu64 " bytes but %zu remain (cut short?)",
                         offset, field.value, field.bytes.size);
    }
    return error_set(error, STEPSCOPE_BAD_DATA, "byte %zu: a number is cut short", offset);
}

stepscope_status proto_check_framing(span bytes, stepscope_error *error)
{
    proto_reader in = proto_reader_of(bytes);
    for (proto_field field; proto_next(&in, &field);) {
    }
    return proto_status(&in, error);
}

proto_reader proto_message_at(span file, uint64_t offset)
{
    proto_reader in = proto_reader_of((span){file.data + offset, file.size - offset});
    proto_field field;
    (void)proto_next(&in, &field);
    return proto_enter(&in, &field);
}
