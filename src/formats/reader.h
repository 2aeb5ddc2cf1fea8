/* What a format of events provides, and what its reader may use. table/formats.h lists them.
 *
 * A reader adds the builder's newest source to its host. It stores each event's times and kind, and
 * only the place of its arguments, which `source.read_args` decodes when a tool asks for them. It
 * keeps what it can of a damaged file and warns, and fails only if nothing is left. It must be safe
 * on any bytes, even ones that change while it reads. */
#pragma once

#include "formats/inflation.h"
#include "model/args.h"
#include "model/host_builder.h"

typedef struct format_reader {
    source_format source;
    /* Whether a file that is to be read is of this format. `bytes` are inflated. */
    bool (*recognizes)(span bytes);
    /* Stricter, for a listing, where a name such as "x.json" may be any stray file's. It gets the
     * first bytes as they are stored. May be NULL if no suffix needs sniffing. */
    bool (*sniffs)(span start);
    /* Whether a file that starts so was converted from an XSpace by its framework. May be NULL. */
    bool (*is_conversion)(span start);
    /* `rest` has ended, unless the reader `reads_while_inflating`. */
    stepscope_status (*read)(host_builder *builder, inflation *rest, stepscope_error *error);
    bool reads_while_inflating;
} format_reader;

static inline source *builder_source(const host_builder *builder)
{
    return &builder->trace->sources.items[builder->trace->sources.count - 1];
}
