/* Spreads independent tasks over the processors. */
#pragma once

#include <stddef.h>

/* Calls `task` once for each index below `count`, lowest first, and returns when all are done.
 * The caller takes part, so this works where no thread can be started. Calls may nest: together
 * they use no more threads than there are processors, or than STEPSCOPE_THREADS allows. */
void parallel_for(size_t count, void (*task)(void *context, size_t index), void *context);
