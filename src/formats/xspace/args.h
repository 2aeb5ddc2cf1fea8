/* XSpace stats, shared by the reader and by whoever asks for an event's arguments later. */
#pragma once

#include "formats/xspace_schema.h"
#include "model/args.h"
#include "wire/proto_reader.h"

/* The order of a plane's `arg_names`, for qsort(). */
int xspace_compare_arg_names(const void *left, const void *right);

static inline uint64_t xspace_stat_id(span stat)
{
    const uint8_t *bytes = (const uint8_t *)stat.data;
    if (stat.size >= 2 && bytes[0] == XSTAT_METADATA_ID << 3 && bytes[1] < 0x80) {
        return bytes[1];
    }
    uint64_t id = 0;
    proto_reader in = proto_reader_of(stat);
    for (proto_field field; proto_next(&in, &field);) {
        id = field.number == XSTAT_METADATA_ID ? field.value : id;
    }
    return id;
}

/* False if it has no value. */
bool xspace_decode_stat(const host_trace *trace, const process *plane, span stat, arg *out);

#define XSTAT_HLO_PROTO "Hlo Proto"

/* On event metadata: the category that the events had in a Chrome trace. */
#define XSTAT_CHROME_CATEGORY "trace_category"

/* See source_format. */
void xspace_read_args(const host_trace *trace, const process *owner, uint64_t offset, bool of_kind,
                      arg_list *out);
