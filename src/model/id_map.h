/* A hash map from 64-bit keys to 32-bit indices. A zeroed one is empty. */
#pragma once

#include "model/column.h"

#define NO_INDEX UINT32_MAX

typedef struct id_slot {
    uint64_t key;
    uint32_t value;
    bool used;
} id_slot;

typedef struct id_map {
    id_slot *slots;
    size_t count;
    size_t capacity; /* A power of two. */
} id_map;

static inline uint64_t id_mix(uint64_t left, uint64_t right)
{
    unsigned __int128 product = (unsigned __int128)(left ^ UINT64_C(0x9e3779b97f4a7c15)) *
                                (right ^ UINT64_C(0xd1b54a32d192ed03));
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t id_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline id_slot *id_map_probe(const id_map *map, uint64_t key)
{
    size_t at = id_mix(key, 0) & (map->capacity - 1);
    while (map->slots[at].used && map->slots[at].key != key) {
        at = (at + 1) & (map->capacity - 1);
    }
    return &map->slots[at];
}

/* NO_INDEX if absent. */
static inline uint32_t id_map_get(const id_map *map, uint64_t key)
{
    const id_slot *slot = map->count == 0 ? NULL : id_map_probe(map, key);
    return slot != NULL && slot->used ? slot->value : NO_INDEX;
}

/* False without memory. */
bool id_map_put(id_map *map, uint64_t key, uint32_t value);
void id_map_release(id_map *map);
