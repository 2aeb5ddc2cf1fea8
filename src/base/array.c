#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t doubled = MAX_OF(*capacity * 2, 8);
    size_t count = MAX_OF(wanted, doubled);
    void *items = NULL;
    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, count, item_size);
    if (items == NULL) {
        return false;
    }
    memcpy(items_address, &items, sizeof items);
    *capacity = count;
    return true;
}
