/* Undoes what was done to a profile on its way here. */
#pragma once

#include "model/host_builder.h"

/* Makes `file->bytes` plain: inflates gzip, and turns UTF-16 into UTF-8. If only the start of
 * the data could be had, the result is OK and `damage` has the reason. Refuses files that are
 * known to be no profile, saying what they are. Release `file` in either case. */
stepscope_status source_decode(source *file, load_progress *progress, stepscope_error *damage,
                               stepscope_error *error);

/* The bytes after any byte-order mark. */
span text_without_mark(span bytes);
