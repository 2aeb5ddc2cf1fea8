/* Reads an XSpace in three passes: each plane's names, which follow its lines in the file; then
 * all lines, side by side; then what has to be done in order. */
#pragma once

#include "formats/reader.h"

extern const format_reader XSPACE_READER;
