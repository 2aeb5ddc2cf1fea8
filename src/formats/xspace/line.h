/* The events of one XLine. Lines are read side by side, so this only looks at what they share. */
#pragma once

#include "model/host_builder.h"
#include "wire/proto_reader.h"

/* Ids are nearly always small, and then a plain array answers. */
typedef struct id_table {
    ARRAY_OF(uint32_t) small;
    id_map large;
} id_table;

bool id_table_put(id_table *table, uint64_t id, uint32_t value);
void id_table_release(id_table *table);

static inline uint32_t id_table_get(const id_table *table, uint64_t id)
{
    return id < table->small.count ? table->small.items[id] : id_map_get(&table->large, id);
}

typedef struct xspace_plane {
    uint32_t process;
    id_table kinds;    /* By event metadata id. */
    id_table meanings; /* The arg_meaning of each stat that has one. */
} xspace_plane;

typedef struct xspace_line {
    proto_reader in; /* Afterwards it holds the fault that ended the line, if one did. */
    uint32_t plane;
    uint32_t track;
    int64_t timestamp_ns;
    /* Results. */
    span name;
    span display_name;
    launch_points launches;
    ARRAY_OF(uint64_t) unknown_ids; /* For each event whose kind is NO_INDEX, in order. */
    uint64_t set_aside_count;
    bool failed;
} xspace_line;

typedef struct xspace_clock {
    int64_t origin_unix_ns; /* Subtracted from timestamps that are a time of day. */
    int64_t shift_ps;
} xspace_clock;

/* The schema calls a line's timestamp Unix time, but most count from the capture's start. */
static inline bool timestamp_is_time_of_day(int64_t timestamp_ns)
{
    return timestamp_ns > TIME_LIMIT_PS / PS_PER_NS;
}

void xspace_line_read(xspace_line *line, const xspace_plane *plane, xspace_clock clock,
                      const host_builder *builder);
