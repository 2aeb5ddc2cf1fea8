/* Where a process stands in its job.
 *
 * A worker is one training process. A node is the workers that share one agent: those of one host,
 * or of one loopback address under `stepscope run`. The chief is one node's agent. */
#pragma once

#include "base/address.h"
#include "base/array.h"
#include "base/buffer.h"

enum { CLUSTER_NAME_CAPACITY = 96, CLUSTER_MAX_NODES = 16384 };

typedef struct cluster_node {
    char name[CLUSTER_NAME_CAPACITY]; /* Shown when the node does not answer: its first worker. */
    net_address address;              /* Of its profiler service. */
} cluster_node;

typedef struct cluster {
    char launcher[96]; /* "none", "vertex", "tf_config", "torchrun", "vertex+torchrun" ... */
    char worker[CLUSTER_NAME_CAPACITY]; /* "worker<rank>": unique in the job, and a file name. */
    int rank;
    int world_size;
    bool is_from_group; /* See group.h. `rank` is then that of the worker who told. */

    bool is_chief;                         /* The same for all workers of a node. */
    char bind_host[ADDRESS_HOST_CAPACITY]; /* A literal; "::" is every interface. */
    uint16_t profiler_port;                /* 0 takes any free port. */
    uint16_t http_port;                    /* Likewise; only the chief binds it. */

    /* The other nodes that the launcher lists with a known port, each address once. */
    ARRAY_OF(cluster_node) peers;
    /* The chief's profiler service. The port is 0 on the chief, and where there is no chief. */
    net_address chief;
    bool registers; /* The chief does not know this node's address until it is told. */

    char *logdir; /* Absolute, or a URL. */
    char *token;  /* NULL when none is set. */

    /* One message that names every bad variable, or empty. The other fields are usable anyway. */
    buffer problems;
} cluster;
