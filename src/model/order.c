#include "model/order.h"

#include <string.h>

typedef struct merge_sort {
    uint32_t *scratch;
    order_before before;
    const void *context;
} merge_sort;

typedef struct merge_key {
    const merge_sort *sort;
    uint32_t item;
} merge_key;

static bool is_not_after(const void *items, size_t index, const void *key)
{
    const merge_key *next = key;
    return !next->sort->before(next->sort->context, next->item, ((const uint32_t *)items)[index]);
}

static void sort_range(const merge_sort *sort, uint32_t *order, size_t count)
{
    if (count < 2) {
        return;
    }
    size_t middle = count / 2;
    sort_range(sort, order, middle);
    sort_range(sort, order + middle, count - middle);
    if (!sort->before(sort->context, order[middle], order[middle - 1])) {
        return;
    }
    /* Only the part of the left half that the right half reaches into has to move. */
    size_t out = lower_bound(order, middle - 1, &(merge_key){sort, order[middle]}, is_not_after);
    size_t moved = middle - out;
    memcpy(sort->scratch, order + out, moved * sizeof *order);
    for (size_t left = 0, right = middle; left < moved;) {
        bool take_right =
            right < count && sort->before(sort->context, order[right], sort->scratch[left]);
        order[out++] = take_right ? order[right++] : sort->scratch[left++];
    }
}

uint32_t *order_by(size_t count, order_before before, const void *context)
{
    uint32_t *order = storage_resize(NULL, 0, count * sizeof *order);
    merge_sort sort = {storage_resize(NULL, 0, count / 2 * sizeof *order), before, context};
    if (order != NULL && sort.scratch != NULL) {
        for (size_t i = 0; i < count; i++) {
            order[i] = (uint32_t)i;
        }
        sort_range(&sort, order, count);
    } else {
        storage_free(order);
        order = NULL;
    }
    storage_free(sort.scratch);
    return order;
}
