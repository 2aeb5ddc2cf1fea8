/* What to load of a capture. */
#pragma once

#include "model/host_builder.h"

/* Zeroed options load every host's summary. */
typedef struct loader_options {
    bool with_events; /* For the timeline, a step range and the tools with `reads_events`. */
    bool without_cache;
    const char *host;   /* If there is a host of this name, the others are left out. */
    size_t shard_index; /* With `shard_count`, only every shard_count-th host from this one. */
    size_t shard_count;
    load_progress *progress; /* May be NULL. */
} loader_options;
