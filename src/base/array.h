/* Growable arrays of any type. A zeroed one is empty; release it with free(array.items). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN_OF(left, right) ((left) < (right) ? (left) : (right))
#define MAX_OF(left, right) ((left) > (right) ? (left) : (right))

#define ARRAY_OF(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Both return false, and leave the array as it was, when memory runs out. */
#define array_reserve(array, wanted)                                                               \
    ((wanted) <= (array)->capacity ||                                                              \
     array_grow(&(array)->items, &(array)->capacity, wanted, sizeof *(array)->items))
#define array_push(array, ...)                                                                     \
    (array_reserve(array, (array)->count + 1) &&                                                   \
     ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

/* `items_address` is the address of the pointer to the items. */
bool array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);
