/* Opens a profile's file, whatever its name says, and hands it to the right reader. */
#pragma once

#include "model/args.h"
#include "model/host_builder.h"

/* Makes `file->bytes` plain: inflates gzip, and turns UTF-16 into UTF-8. If only the start of
 * the data could be had, the result is OK and `damage` has the reason. Refuses files that are
 * known to be no profile, saying what they are. Release `file` in either case. */
stepscope_status source_decode(source *file, load_progress *progress, stepscope_error *damage,
                               stepscope_error *error);

/* Adds a file's events to the builder's host, which takes over `file` even on failure.
 * Errors do not name the file. */
stepscope_status profile_file_read(host_builder *builder, source file, stepscope_error *error);

/* By source_format.name, or NULL. */
const source_format *source_format_named(span name);

/* The bytes after any byte-order mark. */
span text_without_mark(span bytes);
