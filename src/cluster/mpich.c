/* MPICH's Hydra, and so Intel MPI. It does not say where rank 0 runs, unless Slurm is around it. */
#include "base/text.h"
#include "cluster/launch.h"

bool launch_read_mpich(variables *from, launch *out)
{
    if (!launch_read_rank(from, "PMI_RANK", "PMI_SIZE", out)) {
        return false;
    }
    int local_rank = variables_int(from, "MPI_LOCALRANKID", 0, LAUNCH_MAX_RANKS, 0);
    out->local_size = variables_int(from, "MPI_LOCALNRANKS", 1, LAUNCH_MAX_RANKS, 0);
    out->one_node = out->world_size == 1 || out->local_size == out->world_size;
    out->leads = out->rank == local_rank;
    out->job = variables_hash(from, "PMI_SIZE", TEXT_HASH_SEED);
    return true;
}
