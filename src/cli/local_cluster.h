/* The environment that Vertex AI gives a job's replicas, for replicas on this machine. Each has a
 * loopback address of its own, so all can use one profiler port, as on separate hosts. */
#pragma once

#include "base/error.h"

enum { LOCAL_MAX_REPLICAS = 1024 };

typedef struct local_cluster {
    int replica_count;
    uint16_t profiler_port;
    uint16_t http_port;
    uint16_t training_ports[LOCAL_MAX_REPLICAS];
} local_cluster;

/* Chooses free ports for those that are 0. */
stepscope_status local_cluster_choose_ports(local_cluster *self, stepscope_error *error);

/* Sets this process's environment to that of a replica, for it to inherit. */
stepscope_status local_cluster_enter(const local_cluster *self, int replica,
                                     stepscope_error *error);
