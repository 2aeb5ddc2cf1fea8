/* Memory that may outgrow the machine's.
 *
 * Small blocks are on the heap and large ones in mappings of their own. Once those reach a limit
 * (STEPSCOPE_MEMORY_MB), further ones go to a nameless file in the cache folder, which the kernel
 * pages in and out. */
#pragma once

#include <stddef.h>

/* Like realloc(), where only the first `used` bytes need to be kept. */
void *storage_resize(void *data, size_t used, size_t size);
void storage_free(void *data);
