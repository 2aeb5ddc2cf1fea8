/* The checksum that ends a section file. Released shards hold it, so it is part of their format and
 * must never change. Everything else hashes with text_hash(). */
#pragma once

#include "base/span.h"

#include <stdint.h>

/* Adds a section to the checksum of those before it, which starts at 0. */
uint64_t section_checksum(uint64_t before, span bytes);
