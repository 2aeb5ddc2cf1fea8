/* Records of any type, grouped by a few pieces of text. Start from `{.record_size = sizeof ...}`.
 */
#pragma once

#include "model/names.h"

enum { GROUP_MAX_KEYS = 6 };

typedef struct group_key {
    name_id texts[GROUP_MAX_KEYS];
} group_key;

typedef struct group_table {
    size_t record_size;
    name_table names;
    ARRAY_OF(group_key) keys;
    ARRAY_OF(char) records;
    id_map places;
    bool failed;
} group_table;

/* The record with those keys, zeroed if it is new, or NULL. Valid until the next call. */
void *group_find(group_table *groups, const span *keys, size_t count);
#define group_of(groups, ...)                                                                      \
    group_find(groups, (const span[]){__VA_ARGS__},                                                \
               sizeof((const span[]){__VA_ARGS__}) / sizeof(span))

static inline void *group_record(const group_table *groups, size_t index)
{
    return groups->records.items + index * groups->record_size;
}

static inline span group_text(const group_table *groups, size_t index, size_t key)
{
    return names_get(&groups->names, groups->keys.items[index].texts[key]);
}

/* False if memory ran out at any time. */
bool groups_release(group_table *groups);
