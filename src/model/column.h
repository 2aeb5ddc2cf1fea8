/* Arrays that may outgrow memory.
 *
 * Small ones are on the heap and large ones in mappings of their own. Once those hold 512 MiB in
 * all (STEPSCOPE_MEMORY_MB), further ones go to a nameless file in the cache folder, which the
 * kernel pages in and out. A column is an ARRAY_OF() that is only used with the calls below.
 * One with items but no capacity is borrowed from an index file, and must not grow. */
#pragma once

#include "base/array.h"

#include <stdint.h>

/* Like realloc(), where only the first `used` bytes need to be kept. */
void *storage_resize(void *data, size_t used, size_t size);
void storage_free(void *data);

bool column_grow(void *items_address, size_t count, size_t *capacity, size_t wanted,
                 size_t item_size);

#define column_reserve(column, wanted)                                                             \
    ((wanted) <= (column)->capacity ||                                                             \
     column_grow(&(column)->items, (column)->count, &(column)->capacity, wanted,                   \
                 sizeof *(column)->items))
#define column_push(column, ...)                                                                   \
    (column_reserve(column, (column)->count + 1) &&                                                \
     ((column)->items[(column)->count] = (__VA_ARGS__), (column)->count++, true))
#define column_release(column)                                                                     \
    (storage_free((column)->capacity > 0 ? (column)->items : NULL), (column)->items = NULL,        \
     (column)->count = (column)->capacity = 0)

typedef bool (*order_before)(const void *context, uint32_t left, uint32_t right);

/* The numbers below `count` in stable order, for storage_free(); NULL without memory.
 * Takes linear time on input that is nearly in order. */
uint32_t *order_by(size_t count, order_before before, const void *context);
