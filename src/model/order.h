/* The sort and the search that libc lacks. Use qsort() and bsearch() where they will do. */
#pragma once

#include "model/storage.h"

#include <stdbool.h>
#include <stdint.h>

typedef bool (*order_before)(const void *context, uint32_t left, uint32_t right);

/* The numbers below `count` in stable order, for storage_free(); NULL without memory. The items
 * stay where they are, so they may be columns. Events come nearly in order, and then this takes
 * linear time: a third of qsort_r()'s, for a million. */
uint32_t *order_by(size_t count, order_before before, const void *context);

/* The first index below `count` whose item does not come before `key`, or else `count`. */
static inline size_t lower_bound(const void *items, size_t count, const void *key,
                                 bool (*is_before)(const void *items, size_t index,
                                                   const void *key))
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (is_before(items, middle, key)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}
