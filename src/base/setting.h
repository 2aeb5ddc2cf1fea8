/* Limits that the user sets through the environment. */
#pragma once

#include <stdint.h>

#define MIB (UINT64_C(1) << 20)

/* In bytes, a variable that counts megabytes. A bad value gives the fallback, and one warning. */
uint64_t setting_megabytes(const char *name, uint64_t fallback_bytes);
