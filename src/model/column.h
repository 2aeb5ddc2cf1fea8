/* Growable arrays in storage. A column is an ARRAY_OF() that is only used with the calls below. */
#pragma once

#include "base/array.h"
#include "model/storage.h"

#include <stdint.h>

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
    (storage_free((column)->items), (column)->items = NULL,                                        \
     (column)->count = (column)->capacity = 0)
