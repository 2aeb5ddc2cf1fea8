#include "formats/xspace_writer.h"

void xspace_write_metadata(buffer *out, uint32_t table, uint64_t id, span name)
{
    size_t entry = proto_begin(out, table);
    proto_write_varint(out, MAP_KEY, id);
    size_t value = proto_begin(out, MAP_VALUE);
    proto_write_varint(out, XMETADATA_ID, id);
    proto_write_string(out, XMETADATA_NAME, name);
    proto_end(out, value);
    proto_end(out, entry);
}

static size_t begin_stat(buffer *out, uint32_t field, uint64_t id)
{
    size_t mark = proto_begin(out, field);
    proto_write_varint(out, XSTAT_METADATA_ID, id);
    return mark;
}

void xspace_write_integer_stat(buffer *out, uint32_t field, uint64_t id, uint32_t type,
                               uint64_t value)
{
    size_t stat = begin_stat(out, field, id);
    proto_write_varint(out, type, value);
    proto_end(out, stat);
}

void xspace_write_double_stat(buffer *out, uint32_t field, uint64_t id, double value)
{
    size_t stat = begin_stat(out, field, id);
    proto_write_double(out, XSTAT_DOUBLE, value);
    proto_end(out, stat);
}

void xspace_write_text_stat(buffer *out, uint32_t field, uint64_t id, span value)
{
    size_t stat = begin_stat(out, field, id);
    proto_write_string(out, XSTAT_STRING, value);
    proto_end(out, stat);
}

size_t xspace_begin_event(buffer *out, uint64_t id, uint64_t start_ps, uint64_t end_ps)
{
    size_t event = proto_begin(out, XLINE_EVENTS);
    proto_write_varint(out, XEVENT_METADATA_ID, id);
    proto_write_varint(out, XEVENT_OFFSET_PS, start_ps);
    proto_write_varint(out, XEVENT_DURATION_PS, end_ps - start_ps);
    return event;
}

void xspace_write_environment(buffer *out, int64_t start_unix_ns, int64_t stop_unix_ns)
{
    enum { START = 1, STOP = 2 };
    size_t plane = proto_begin(out, XSPACE_PLANES);
    proto_write_string(out, XPLANE_NAME, SPAN(XPLANE_ENVIRONMENT));
    xspace_write_metadata(out, XPLANE_STAT_METADATA, START, SPAN(XSTAT_PROFILE_START));
    xspace_write_metadata(out, XPLANE_STAT_METADATA, STOP, SPAN(XSTAT_PROFILE_STOP));
    xspace_write_integer_stat(out, XPLANE_STATS, START, XSTAT_UINT64, (uint64_t)start_unix_ns);
    xspace_write_integer_stat(out, XPLANE_STATS, STOP, XSTAT_UINT64, (uint64_t)stop_unix_ns);
    proto_end(out, plane);
}
