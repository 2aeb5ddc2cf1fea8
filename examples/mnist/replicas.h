/* The replicas of CLUSTER_SPEC, joined over TCP to the first, which sums their gradients. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MAX_REPLICAS = 256 };

typedef struct replicas {
    int rank;
    int count;
    int sockets[MAX_REPLICAS]; /* On rank 0, one for each other rank; elsewhere, one to rank 0. */
    int socket_count;
} replicas;

/* Waits for the others. With no CLUSTER_SPEC there is one replica. Says why on failure. */
bool replicas_join(replicas *group);

/* Replaces `values` by their mean over all replicas. */
bool replicas_average(const replicas *group, float *values, size_t count);

void replicas_leave(replicas *group);
