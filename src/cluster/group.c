#include "cluster/group.h"

#include "base/text.h"
#include "base/url.h"
#include "cluster/placement.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

static bool is_this_machine(const char *host)
{
    bool found = address_host_is_loopback(host) || launch_is_this_host(host);
    struct ifaddrs *all = NULL;
    if (found || getifaddrs(&all) != 0) {
        return found;
    }
    for (const struct ifaddrs *one = all; one != NULL && !found; one = one->ifa_next) {
        char text[NI_MAXHOST];
        bool is_v4 = one->ifa_addr != NULL && one->ifa_addr->sa_family == AF_INET;
        socklen_t size = is_v4 ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
        found = one->ifa_addr != NULL &&
                getnameinfo(one->ifa_addr, size, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0 &&
                strcmp(text, host) == 0;
    }
    freeifaddrs(all);
    return found;
}

/* Whether the group says anything that this node has yet to act on. */
static bool is_news(cluster_group group, const cluster *place)
{
    bool is_sound = group.size > 1 && group.size <= LAUNCH_MAX_RANKS && group.rank >= 0 &&
                    group.rank < group.size;
    return is_sound && (place->is_from_group ? group.rank == 0 && place->rank != 0
                                             : place->world_size == 1 && place->peers.count == 0 &&
                                                   place->chief.port == 0);
}

bool cluster_join_group(const char *const *environment, cluster_group group, cluster *place)
{
    if (!is_news(group, place)) {
        return false;
    }
    variables from = {.entries = environment, .problems = &place->problems};
    launch layout = {.leads = group.rank == 0};
    url_parts url = {.host = span_of(group.coordinator)};
    bool is_url = url_split(group.coordinator, &url);
    bool has_address = (!is_url || span_is(url.scheme, "tcp")) &&
                       address_parse(url.host, &layout.chief, NULL) == STEPSCOPE_OK;
    if (!has_address && !variables_address(&from, "STEPSCOPE_CHIEF", &layout.chief)) {
        return false;
    }
    layout.job = text_stable_hash(TEXT_HASH_SEED, (span){(const char *)&layout.chief.port, 2});
    bool is_near = layout.leads || is_this_machine(layout.chief.host);
    bool stays_near =
        is_near && (place->token == NULL || address_host_is_loopback(layout.chief.host));
    /* PyTorch's and Ray's ranks on one host come to one agent by themselves. JAX's processes are
     * each started by hand, perhaps under a `run` of their own. */
    if (is_url && !place->is_from_group && (stays_near || (is_near && !layout.leads))) {
        return false;
    }
    if (stays_near && !address_host_is_loopback(layout.chief.host)) {
        strcpy(layout.chief.host, "127.0.0.1");
    }
    place->is_from_group = true;
    place->rank = (int)group.rank;
    place->world_size = (int)group.size;
    place->chief = (net_address){0};
    place->registers = false;
    place->problems.size = 0;
    strcpy(place->launcher, "process_group");
    placement_choose(&from, &layout, 1, place);
    return true;
}
