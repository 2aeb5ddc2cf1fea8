#include "model/column.h"

#include <string.h>

bool column_grow(void *items_address, size_t count, size_t *capacity, size_t wanted,
                 size_t item_size)
{
    size_t doubled = MAX_OF(*capacity * 2, 8);
    size_t room = MAX_OF(wanted, doubled);
    void *items = NULL;
    memcpy(&items, items_address, sizeof items);
    items = room > SIZE_MAX / item_size
                ? NULL
                : storage_resize(items, count * item_size, room * item_size);
    if (items == NULL) {
        return false;
    }
    memcpy(items_address, &items, sizeof items);
    *capacity = room;
    return true;
}
