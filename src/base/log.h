#pragma once

#include "base/error.h"

/* Writes "stepscope: <message>" to stderr as one line, with control characters spelt out. */
void log_line(const char *format, ...) PRINTF_LIKE(1);
