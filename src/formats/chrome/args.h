/* A Chrome event's arguments, for the reader and for whoever asks for them later. */
#pragma once

#include "model/args.h"
#include "wire/json_reader.h"

/* Appends the members of the object that `text` starts with.
 * Says whether a number had a decimal comma. */
bool chrome_decode_args(span text, arg_list *out);

/* See source_format. */
void chrome_read_args(const host_trace *trace, const process *owner, uint64_t offset, bool of_kind,
                      arg_list *out);

enum { CHROME_NUMBER_BYTES = 64 };

/* A tracer under a locale such as German writes "2,5". After a member's value, a comma and a digit
 * can mean nothing else. If the cursor is at those, takes them, and makes `value` the number with
 * a point, in `room`. */
bool chrome_take_decimal_comma(json_reader *in, json_value *value, char room[CHROME_NUMBER_BYTES]);
