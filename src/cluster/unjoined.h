/* Signs of a job on several hosts, in an environment that does not say enough to join them. */
#pragma once

#include "cluster/place.h"

typedef struct unjoined_sign {
    const char *variable;
    int least; /* The smallest number that is a sign, or -1 for any value. */
    const char *remedy;
} unjoined_sign;

/* NULL if there is none, or `place` is in a job of several workers. */
const unjoined_sign *cluster_find_unjoined(const char *const *environment, const cluster *place);
