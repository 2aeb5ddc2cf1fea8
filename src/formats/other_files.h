/* Files that people take for a profile that we read. */
#pragma once

#include "base/span.h"

/* What the file is and what to do about it, to follow "the file"; NULL if it is none of these.
 * `bytes` are inflated. */
const char *other_file_meaning(span bytes);
