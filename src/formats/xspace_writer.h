/* The small parts of an XSpace. Planes, lines and events are plain nested messages. */
#pragma once

#include "formats/xspace_schema.h"
#include "wire/proto_writer.h"

/* `table` is XPLANE_EVENT_METADATA or XPLANE_STAT_METADATA. */
void xspace_write_metadata(buffer *out, uint32_t table, uint64_t id, span name);

/* `field` is XEVENT_STATS or XPLANE_STATS; `type` is XSTAT_INT64, XSTAT_UINT64 or XSTAT_REF. */
void xspace_write_integer_stat(buffer *out, uint32_t field, uint64_t id, uint32_t type,
                               uint64_t value);
void xspace_write_double_stat(buffer *out, uint32_t field, uint64_t id, double value);
void xspace_write_text_stat(buffer *out, uint32_t field, uint64_t id, span value);

/* The caller may add stats, and then passes the result to proto_end(). */
size_t xspace_begin_event(buffer *out, uint64_t id, uint64_t start_ps, uint64_t end_ps);

/* The plane that ties a file's times, which count from `start_unix_ns`, to the wall clock. */
void xspace_write_environment(buffer *out, int64_t start_unix_ns, int64_t stop_unix_ns);
