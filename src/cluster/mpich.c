/* MPICH's Hydra, and so Intel MPI. It does not say where rank 0 runs, unless Slurm is around it. */
#include "base/text.h"
#include "cluster/launch.h"

bool launch_read_mpich(variables *from, launch *out)
{
    if (!launch_read_rank(from, "PMI_RANK", "PMI_SIZE", out)) {
        return false;
    }
    launch_read_local_rank(from, "MPI_LOCALRANKID", "MPI_LOCALNRANKS", out);
    out->job = variables_hash(from, "PMI_SIZE", TEXT_HASH_SEED);
    return true;
}
