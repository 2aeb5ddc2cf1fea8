#include "cluster/launch.h"

#include "cluster/place.h"

#include <strings.h>
#include <unistd.h>

bool launch_read_rank(variables *from, const char *rank_name, const char *size_name, launch *out)
{
    out->world_size = variables_int(from, size_name, 1, LAUNCH_MAX_RANKS, 0);
    int limit = out->world_size > 0 ? out->world_size : LAUNCH_MAX_RANKS;
    out->rank = variables_int(from, rank_name, 0, limit - 1, -1);
    return out->world_size > 0 && out->rank >= 0;
}

void launch_read_local_rank(variables *from, const char *rank_name, const char *size_name,
                            launch *out)
{
    int local_rank = variables_int(from, rank_name, 0, LAUNCH_MAX_RANKS, 0);
    out->local_size = variables_int(from, size_name, 1, LAUNCH_MAX_RANKS, 0);
    out->one_node = out->world_size == 1 || out->local_size == out->world_size;
    out->leads = out->rank == local_rank;
}

bool launch_add_node(variables *from, launch *out, launch_node node)
{
    if (out->nodes.count == CLUSTER_MAX_NODES) {
        return false;
    }
    if (!array_push(&out->nodes, node)) {
        from->out_of_memory = true;
        return false;
    }
    return true;
}

bool launch_is_this_host(const char *host)
{
    char own[ADDRESS_HOST_CAPACITY] = "";
    if (gethostname(own, sizeof own - 1) != 0) {
        return false;
    }
    size_t size = strcspn(own, ".");
    return size > 0 && strcspn(host, ".") == size && strncasecmp(host, own, size) == 0;
}
