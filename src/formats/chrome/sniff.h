/* Tells a Chrome trace from other files by its first bytes. See format_reader. */
#pragma once

#include "base/span.h"

#include <stdint.h>

bool chrome_is_json(span bytes);

/* For these two the bytes may be gzipped. */
bool chrome_starts_trace(span start);
bool chrome_starts_conversion(span start);

/* Whose trace it is, and of when. */
typedef struct chrome_origin {
    int64_t rank; /* -1 if the first bytes do not tell, and the rest 0. */
    int64_t world_size;
    double start_us;
} chrome_origin;

/* The bytes may be gzipped. */
chrome_origin chrome_sniff_origin(span start);
