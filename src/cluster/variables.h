/* An environment being read, and what has been found wrong with it. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

typedef struct variables {
    const char *const *entries;
    buffer *problems;
    bool out_of_memory;
} variables;

/* NULL when the variable is unset or empty. */
const char *variables_text(const variables *from, const char *name);

/* `fallback` when the variable is unset, or is bad, which is a problem. */
int variables_int(variables *from, const char *name, int min, int max, int fallback);

/* False when the variable is unset, or is bad, which is a problem. */
bool variables_address(variables *from, const char *name, net_address *out);

void variables_problem(variables *from, const char *format, ...) PRINTF_LIKE(2);

/* Continues `seed` over the variable's value. */
uint64_t variables_hash(const variables *from, const char *name, uint64_t seed);
