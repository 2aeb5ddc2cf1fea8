/* XSpace stats, shared by the reader and by whoever asks for an event's arguments later. */
#pragma once

#include "model/args.h"
#include "wire/proto_reader.h"

/* False if it has no value. */
bool xspace_decode_stat(const host *events, const process *plane, span stat, arg *out);

/* The name that a stat's id or reference stands for; empty if the plane does not say. */
span xspace_stat_name(const host *events, const process *plane, uint64_t id);

#define XSTAT_HLO_PROTO "Hlo Proto"

/* On event metadata: the category that the events had in a Chrome trace. */
#define XSTAT_CHROME_CATEGORY "trace_category"

/* An event's `args` is the offset of its field. This gives the field's contents. */
proto_reader proto_message_at(span file, uint64_t offset);
