/* libcurl and libcrypto are loaded on first use, so that the agent starts where they are absent. */
#pragma once

#include "base/error.h"

/* For a list of functions given as a macro: a struct's members, and their names in that order. */
#define SHARED_FUNCTION_MEMBER(name) __typeof__(name) *(name);
#define SHARED_FUNCTION_NAME(name) #name,

#define LIBCRYPTO_FILES ((const char *const[]){"libcrypto.so.3", "libcrypto.so.1.1", NULL})

/* Loads the first of `files` that exists, for good, and fills `table` with the addresses of
 * `functions`. Both lists end with NULL. */
stepscope_status shared_library_load(const char *const *files, const char *const *functions,
                                     void *table, stepscope_error *error);
