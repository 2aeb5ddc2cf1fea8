/* Private temporary folders, for what a plugin hands over and what a caller is about to fetch. */
#pragma once

#include "base/error.h"

/* Makes one in `parent`, or in TMPDIR if that is NULL. Returns its path, or NULL. */
char *scratch_make(const char *parent, stepscope_error *error);

/* Removes it and frees the path. Accepts NULL. */
void scratch_remove(char *path);
