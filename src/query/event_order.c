#include "query/event_order.h"

#include <stdlib.h>

/* The events that share whatever the column depends on. */
typedef struct bucket {
    size_t count;
    query_value value;
    size_t *next; /* Where its next event goes. Buckets of one value share it. */
    size_t place;
} bucket;

static size_t bucket_count(const event_index *index, column_basis basis)
{
    return basis == OF_LANE   ? index->lanes.count
           : basis == OF_STEP ? index->step_count + 1
           : basis == OF_ROLE ? ROLE_COUNT
           : basis == OF_PART ? PART_COUNT
                              : index->kind_count + 1;
}

static size_t bucket_of(const event_index *index, column_basis basis, event_row row)
{
    const lane *one = &index->lanes.items[row.lane];
    uint32_t at = row.index;
    switch (basis) {
    case OF_LANE:
        return row.lane;
    case OF_STEP:
        at = lane_step_of(one, at);
        return at == NO_INDEX ? 0 : one->owner->first_step + at + 1;
    case OF_ROLE:
        return event_role_of(one->trace, one->line, at);
    case OF_PART:
        return event_part_of(one->trace, one->line, at);
    default:
        at = basis == OF_PARENTS_KIND ? one->line->parent[at] : at;
        return at == NO_INDEX ? 0 : one->owner->first_kind + one->line->kind[at] + 1;
    }
}

/* As SQLite does, for the values of one column. */
static int compare_buckets(const void *left_bucket, const void *right_bucket)
{
    const query_value *left = &(*(bucket *const *)left_bucket)->value;
    const query_value *right = &(*(bucket *const *)right_bucket)->value;
    if (left->type != right->type || left->type == VALUE_NULL) {
        return (int)left->type - (int)right->type;
    }
    if (left->type == VALUE_WHOLE) {
        return (left->whole > right->whole) - (left->whole < right->whole);
    }
    int order =
        memcmp(left->text.data, right->text.data, MIN_OF(left->text.size, right->text.size));
    return order != 0 ? order
                      : (left->text.size > right->text.size) - (left->text.size < right->text.size);
}

static void place_buckets(bucket **used, size_t count, bool falling)
{
    qsort((void *)used, count, sizeof(bucket *), compare_buckets);
    size_t place = 0;
    bucket *last = NULL;
    for (size_t i = 0; i < count; i++) {
        bucket *one = used[falling ? count - 1 - i : i];
        bool is_same = last != NULL && compare_buckets((void *)&last, (void *)&one) == 0;
        one->place = place;
        one->next = is_same ? last->next : &one->place;
        place += one->count;
        last = one;
    }
}

bool event_rows_sort(event_index *index, event_rows *rows, const event_column *column, bool falling)
{
    if (rows->count < 2) {
        return true;
    }
    size_t count = bucket_count(index, column->basis);
    bucket *buckets = calloc(count, sizeof *buckets);
    bucket **used = (bucket **)calloc(count, sizeof(bucket *));
    event_row *sorted = storage_resize(NULL, 0, rows->count * sizeof *sorted);
    bool done = buckets != NULL && used != NULL && sorted != NULL;
    if (done) {
        size_t used_count = 0;
        for (size_t i = 0; i < rows->count; i++) {
            event_row row = rows->items[i];
            bucket *one = &buckets[bucket_of(index, column->basis, row)];
            if (one->count++ == 0) {
                one->value = column->read(index, &index->lanes.items[row.lane], row.index);
                used[used_count++] = one;
            }
        }
        place_buckets(used, used_count, falling);
        for (size_t i = 0; i < rows->count; i++) {
            size_t *next = buckets[bucket_of(index, column->basis, rows->items[i])].next;
            sorted[(*next)++] = rows->items[i]; /* NOLINT: every bucket with events is placed. */
        }
        event_row *unsorted = rows->items;
        *rows = (event_rows){sorted, rows->count, rows->count};
        sorted = unsorted;
    }
    storage_free(sorted);
    free((void *)used);
    free(buckets);
    return done;
}
