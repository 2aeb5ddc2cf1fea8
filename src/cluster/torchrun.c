/* torchrun, and anything else that sets torch.distributed's variables. */
#include "base/text.h"
#include "cluster/launch.h"

bool launch_read_torchrun(variables *from, launch *out)
{
    /* Either name alone is too common to mean a launcher. */
    if (variables_text(from, "RANK") == NULL || variables_text(from, "WORLD_SIZE") == NULL) {
        return false;
    }
    bool usable = launch_read_rank(from, "RANK", "WORLD_SIZE", out);
    int local_rank = variables_int(from, "LOCAL_RANK", 0, LAUNCH_MAX_RANKS, -1);
    int node = variables_int(from, "GROUP_RANK", 0, LAUNCH_MAX_RANKS, -1);
    out->local_size = variables_int(from, "LOCAL_WORLD_SIZE", 1, LAUNCH_MAX_RANKS, 0);
    bool has_master = variables_address(from, "MASTER_ADDR", &out->chief);
    bool master_is_loopback = has_master && address_host_is_loopback(out->chief.host);

    /* Without GROUP_RANK, all ranks on a host share an agent. */
    out->one_node = out->world_size == 1 || out->local_size == out->world_size ||
                    (node < 0 && master_is_loopback);
    if (node >= 0) {
        out->leads = node == 0;
    } else {
        out->leads = out->rank == MAX_OF(local_rank, 0) || launch_is_this_host(out->chief.host);
    }
    out->job = variables_hash(from, "MASTER_PORT", TEXT_HASH_SEED);
    return usable;
}
