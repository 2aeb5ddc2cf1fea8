/* The per-tool files that TensorFlow wrote up to 2.9, read into today's tables. */
#pragma once

#include "model/profile.h"

typedef struct legacy_format legacy_format;

/* `stem` is that of the suffix, as "tensorflow_stats". NULL for a file that no tool shows. */
const legacy_format *legacy_format_named(const char *stem, bool is_json);

/* Takes over `file`. `out` must have its host's name. Errors do not name the file. */
stepscope_status legacy_format_read(const legacy_format *format, source file, ready_result *out,
                                    stepscope_error *error);
