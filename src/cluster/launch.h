/* What one launcher says about a process. Launchers nest, and cluster.c weighs their answers. */
#pragma once

#include "base/array.h"
#include "cluster/variables.h"

enum { LAUNCH_MAX_RANKS = 1 << 24 };

typedef struct launch_node {
    net_address address;
    bool optional; /* A parameter server or the like, which may never call init. */
} launch_node;

typedef struct launch {
    int rank;
    int world_size;
    int local_size;         /* Workers on this node; 0 when unknown. */
    int node_of_local_rank; /* If above 0, `rank` counts only within this node. */
    bool is_inferred;       /* From variables that job scripts also set under other launchers. */
    bool one_node;
    bool leads;        /* This node is the chief. */
    net_address chief; /* Only the host counts; empty when unknown. */
    uint64_t job;      /* The same on all nodes, and different between jobs. */

    ARRAY_OF(launch_node) nodes; /* Chief first; empty when the launcher lists none. */
    size_t node;                 /* This node's index; past the end when it is not listed. */
    bool nodes_are_tasks;        /* Each listed node is one task, rather than one host. */
} launch;

/* Each returns false when its launcher did not start the process, or its variables are unusable.
 * `out` starts zeroed, and the caller frees `out->nodes.items` in either case. */
bool launch_read_vertex(variables *from, launch *out);
bool launch_read_tf_config(variables *from, launch *out);
bool launch_read_torchrun(variables *from, launch *out);
bool launch_read_open_mpi(variables *from, launch *out);
bool launch_read_slurm(variables *from, launch *out);
bool launch_read_mpich(variables *from, launch *out);
bool launch_read_tpu(variables *from, launch *out);
bool launch_read_jobset(variables *from, launch *out);
bool launch_read_sagemaker(variables *from, launch *out);
bool launch_read_jax(variables *from, launch *out);

/* Reads a rank and a world size, and checks one against the other. */
bool launch_read_rank(variables *from, const char *rank_name, const char *size_name, launch *out);

/* After that, for MPI: the rank's place among those of its node. */
void launch_read_local_rank(variables *from, const char *rank_name, const char *size_name,
                            launch *out);

/* False when there are too many nodes, or memory ran out. */
bool launch_add_node(variables *from, launch *out, launch_node node);

/* Compares with gethostname(), up to the first dot. */
bool launch_is_this_host(const char *host);
