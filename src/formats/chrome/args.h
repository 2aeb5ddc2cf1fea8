/* A Chrome event's arguments, for the reader and for whoever asks for them later. */
#pragma once

#include "model/args.h"

/* Appends the members of the object that `text` starts with. */
void chrome_decode_args(span text, arg_list *out);

/* See source_format. */
void chrome_read_args(const host_trace *trace, const process *owner, uint64_t offset, bool of_kind,
                      arg_list *out);
