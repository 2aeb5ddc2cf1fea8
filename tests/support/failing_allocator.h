#pragma once

#include <stdbool.h>

/* Lets `count` allocations by our code succeed, and refuses the next one. */
void allocator_fail_after(long count);

/* Disarms it, and says whether an allocation was refused. */
bool allocator_has_failed(void);
