/* torchrun, and anything else that sets torch.distributed's variables. */
#include "base/text.h"
#include "cluster/launch.h"

/* Lightning's launcher sets no RANK, and does not say how many ranks a node has. */
static bool count_from_node(variables *from, int node, int local_rank, launch *out)
{
    out->world_size = variables_int(from, "WORLD_SIZE", 1, LAUNCH_MAX_RANKS, 0);
    int node_count = variables_int(from, "NNODES", 1, LAUNCH_MAX_RANKS, 0);
    if (out->local_size == 0 && node_count > 0) {
        out->local_size = out->world_size / node_count;
    }
    int64_t rank = (int64_t)node * out->local_size + local_rank;
    if (rank >= (out->world_size > 0 ? out->world_size : LAUNCH_MAX_RANKS)) {
        variables_problem(from, "NODE_RANK and LOCAL_RANK give a rank beyond WORLD_SIZE");
        return false;
    }
    out->rank = (int)rank;
    out->world_size = MAX_OF(out->world_size, out->rank + 1);
    out->node_of_local_rank = out->local_size == 0 ? node : 0;
    return true;
}

static bool is_set(const variables *from, const char *name)
{
    return variables_text(from, name) != NULL;
}

bool launch_read_torchrun(variables *from, launch *out)
{
    /* Any one name alone is too common to mean a launcher. */
    bool has_rank = is_set(from, "RANK") && is_set(from, "WORLD_SIZE");
    if (!has_rank &&
        is_set(from, "NODE_RANK") + is_set(from, "LOCAL_RANK") + is_set(from, "WORLD_SIZE") < 2) {
        return false;
    }
    bool usable = !has_rank || launch_read_rank(from, "RANK", "WORLD_SIZE", out);
    int local_rank = variables_int(from, "LOCAL_RANK", 0, LAUNCH_MAX_RANKS, -1);
    int node = variables_int(from, "GROUP_RANK", 0, LAUNCH_MAX_RANKS, -1);
    out->local_size = variables_int(from, "LOCAL_WORLD_SIZE", 1, LAUNCH_MAX_RANKS, 0);
    out->is_inferred = !has_rank;
    if (!has_rank) {
        node = node < 0 ? variables_int(from, "NODE_RANK", 0, LAUNCH_MAX_RANKS, -1) : node;
        usable = count_from_node(from, MAX_OF(node, 0), MAX_OF(local_rank, 0), out);
    }
    bool has_master = variables_address(from, "MASTER_ADDR", &out->chief);
    bool master_is_loopback = has_master && address_host_is_loopback(out->chief.host);

    /* Without GROUP_RANK, all ranks on a host share an agent. */
    out->one_node = out->world_size == 1 || out->local_size == out->world_size ||
                    (node < 0 && master_is_loopback) || (!has_rank && !has_master);
    if (node >= 0) {
        out->leads = node == 0;
    } else {
        out->leads = out->rank == MAX_OF(local_rank, 0) || launch_is_this_host(out->chief.host);
    }
    out->job = variables_hash(from, "MASTER_PORT", TEXT_HASH_SEED);
    return usable;
}
