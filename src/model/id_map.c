#include "model/id_map.h"

#include <string.h>

static bool grow(id_map *map)
{
    id_map grown = {.count = map->count, .capacity = MAX_OF(map->capacity * 2, 16)};
    grown.slots = storage_resize(NULL, 0, grown.capacity * sizeof *grown.slots);
    if (grown.slots == NULL) {
        return false;
    }
    memset(grown.slots, 0, grown.capacity * sizeof *grown.slots);
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].used) {
            *id_map_probe(&grown, map->slots[i].key) = map->slots[i];
        }
    }
    id_map_release(map);
    *map = grown;
    return true;
}

bool id_map_put(id_map *map, uint64_t key, uint32_t value)
{
    if (map->count * 3 >= map->capacity * 2 && !grow(map)) {
        return false;
    }
    id_slot *slot = id_map_probe(map, key);
    map->count += !slot->used;
    *slot = (id_slot){key, value, true};
    return true;
}

void id_map_release(id_map *map)
{
    storage_free(map->slots);
    *map = (id_map){0};
}
