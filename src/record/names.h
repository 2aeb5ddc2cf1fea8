/* The names live in private memory, so that they outlast a fork, and are copied to the agent. */
#pragma once

#include "ring/layout.h"

#include <stepscope.h>

/* Copies every name, now and later, to `shared`; NULL stops that. */
void names_share(char *shared);

/* Adds to an allocator's total and returns the sum. */
int64_t names_add_allocated(stepscope_name allocator, int64_t bytes);

void names_lock(void);
void names_unlock(void);
