/* A job that no launcher's variables describe, and that only its framework knows of: through the
 * arguments of jax.distributed.initialize(), say. Its ranks tell their agents once it has formed.
 */
#pragma once

#include "cluster/place.h"

typedef struct cluster_group {
    int64_t rank;
    int64_t size;
    const char *coordinator; /* Where rank 0 runs: "host:port", or a URL. May be empty. */
} cluster_group;

/* Changes a node's place for what one of its workers has told. Returns whether it did; `problems`
 * then holds only what is wrong now. Resolves no name. */
bool cluster_join_group(const char *const *environment, cluster_group group, cluster *place);
