/* A code object's table of lines, `co_linetable`. */
#pragma once

#include "base/span.h"

#include <stdint.h>

/* The line of the instruction at byte `offset`. One that has no line gets the last before it. */
uint32_t line_table_find(span table, int minor, int32_t first_line, uint64_t offset);
