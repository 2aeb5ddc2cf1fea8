#include "analysis/common/groups.h"

void *group_find(group_table *groups, const span *keys, size_t count)
{
    group_key key = {{0}};
    for (size_t i = 0; i < count; i++) {
        key.texts[i] = names_add(&groups->names, keys[i]);
    }
    uint64_t hash = name_hash((span){(const char *)&key, sizeof key});
    for (uint32_t place; (place = id_map_get(&groups->places, hash)) != NO_INDEX; hash++) {
        if (memcmp(&groups->keys.items[place], &key, sizeof key) == 0) {
            return group_record(groups, place);
        }
    }
    size_t place = groups->keys.count;
    if (groups->failed || !column_reserve(&groups->records, (place + 1) * groups->record_size) ||
        !column_reserve(&groups->keys, place + 1) ||
        !id_map_put(&groups->places, hash, (uint32_t)place)) {
        groups->failed = true;
        return NULL;
    }
    groups->keys.items[groups->keys.count++] = key;
    groups->records.count += groups->record_size;
    return memset(group_record(groups, place), 0, groups->record_size);
}

bool groups_release(group_table *groups)
{
    bool failed = groups->failed || groups->names.failed;
    names_release(&groups->names);
    column_release(&groups->keys);
    column_release(&groups->records);
    id_map_release(&groups->places);
    return !failed;
}
