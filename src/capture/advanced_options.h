/* ProfileOptions.advanced_configuration: settings that only the framework's profiler understands,
 * such as XLA's "tpu_trace_mode". We pass them on unread. */
#pragma once

#include "base/buffer.h"

typedef struct advanced_options {
    char json[2048]; /* An object of strings, booleans and whole numbers; or empty. */
} advanced_options;

stepscope_status advanced_options_set(advanced_options *out, span json, stepscope_error *error);

/* `options` is a whole ProfileOptions message. */
stepscope_status advanced_options_decode(span options, advanced_options *out,
                                         stepscope_error *error);

/* Appends its fields to a ProfileOptions message. */
void advanced_options_encode(const advanced_options *given, buffer *options);
