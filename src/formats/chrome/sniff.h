/* Tells a Chrome trace from other files by its first bytes. See format_reader. */
#pragma once

#include "base/span.h"

bool chrome_is_json(span bytes);

/* For these two the bytes may be gzipped. */
bool chrome_starts_trace(span start);
bool chrome_starts_conversion(span start);
