/* Reads Chrome trace JSON: an array of events, bare or under "traceEvents".
 *
 * The array is scanned in pieces, side by side. A piece other than the first starts at a guess,
 * and counts only if the piece before it ended exactly there, so the result is always that of
 * reading in order. While one round of pieces is scanned, the round before is added to the host,
 * and the text of the next is inflated. */
#pragma once

#include "formats/reader.h"

extern const format_reader CHROME_READER;
