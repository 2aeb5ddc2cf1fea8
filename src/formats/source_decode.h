/* Undoes what was done to a profile on its way here. */
#pragma once

#include "formats/inflation.h"

/* After this `file->bytes` may be only the start of the data, which `rest` can add to. */
void source_decode_begin(source *file, load_progress *progress, inflation *rest);

/* Must follow. Makes `file->bytes` whole and plain: inflates gzip, and turns UTF-16 into UTF-8. If
 * only the start of the data could be had, the result is OK and `damage` has the reason. Refuses
 * files that are known to be no profile, saying what they are. Release `file` in either case. */
stepscope_status source_decode_end(source *file, inflation *rest, stepscope_error *damage,
                                   stepscope_error *error);

/* The bytes after any byte-order mark. */
span text_without_mark(span bytes);
