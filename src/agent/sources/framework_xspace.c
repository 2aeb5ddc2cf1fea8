#include "agent/sources/framework_xspace.h"

#include "base/array.h"
#include "formats/xspace_schema.h"
#include "wire/proto_fields.h"

static proto_field field_in(span message, uint32_t number)
{
    return proto_find(proto_reader_of(message), number);
}

static int64_t find_start(span plane)
{
    uint64_t id = UINT64_MAX;
    proto_reader in = proto_reader_of(plane);
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == XPLANE_STAT_METADATA &&
            span_is(field_in(field_in(field.bytes, MAP_VALUE).bytes, XMETADATA_NAME).bytes,
                    XSTAT_PROFILE_START)) {
            id = field_in(field.bytes, MAP_KEY).value;
        }
    }
    in = proto_reader_of(plane);
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == XPLANE_STATS && field_in(field.bytes, XSTAT_METADATA_ID).value == id) {
            uint64_t value = field_in(field.bytes, XSTAT_UINT64).value |
                             field_in(field.bytes, XSTAT_INT64).value;
            return value > INT64_MAX ? 0 : (int64_t)value;
        }
    }
    return 0;
}

static stepscope_status find_last_id(proto_reader plane, uint64_t *last, stepscope_error *error)
{
    for (proto_field field; proto_next(&plane, &field);) {
        if (field.number == XPLANE_EVENT_METADATA || field.number == XPLANE_STAT_METADATA) {
            uint64_t id = field_in(field.bytes, MAP_KEY).value;
            /* Some ids are hashes; ours go after the counted ones. */
            *last = id < UINT32_MAX ? MAX_OF(*last, id) : *last;
        }
    }
    return proto_status(&plane, error);
}

stepscope_status framework_xspace_scan(span bytes, framework_xspace *out, stepscope_error *error)
{
    *out = (framework_xspace){.before = bytes};
    proto_reader in = proto_reader_of(bytes);
    const uint8_t *field_start = in.at;
    for (proto_field field; proto_next(&in, &field); field_start = in.at) {
        span name =
            field.number == XSPACE_PLANES ? field_in(field.bytes, XPLANE_NAME).bytes : SPAN("");
        if (span_is(name, XPLANE_ENVIRONMENT)) {
            out->start_unix_ns = find_start(field.bytes);
        } else if (span_is(name, XPLANE_HOST) && out->host_plane.size == 0) {
            TRY(find_last_id(proto_enter(&in, &field), &out->last_metadata_id, error));
            out->before.size = (size_t)(field_start - in.origin);
            out->host_plane = field.bytes;
            out->after = (span){(const char *)in.at, (size_t)(in.end - in.at)};
        }
    }
    return proto_status(&in, error);
}
