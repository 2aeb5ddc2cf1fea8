/* One reader for each format of events. Each adds the builder's newest source to its host.
 * A reader keeps what it can of a damaged file and warns; it fails only if nothing is left. */
#pragma once

#include "formats/inflation.h"
#include "model/hlo.h"
#include "model/host_builder.h"

extern const source_format XSPACE_FORMAT;
extern const source_format CHROME_FORMAT;
extern const source_format BINARY_TRACE_FORMAT;

stepscope_status xspace_read(host_builder *builder, stepscope_error *error);
stepscope_status binary_trace_read(host_builder *builder, stepscope_error *error);
/* Inflates the `rest` of the source while it reads. */
stepscope_status chrome_read(host_builder *builder, inflation *rest, stepscope_error *error);

stepscope_status hlo_proto_read(span bytes, hlo_module *out, stepscope_error *error);

/* Gives roles to the tracks from `first_track` on by their names, as an XSpace would have them:
 * for the formats that TensorFlow and `export` derive from one. */
void readers_place_tracks(host_trace *trace, size_t first_track);

static inline source *builder_source(const host_builder *builder)
{
    return &builder->trace->sources.items[builder->trace->sources.count - 1];
}
