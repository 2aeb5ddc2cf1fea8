#include "cluster/placement.h"

#include "base/text.h"

#include <stdio.h>
#include <strings.h>

#define LOOPBACK "127.0.0.1"
#define EVERY_INTERFACE "::"

/* Below the ports that Linux hands out unasked, and above most services. */
enum { FIRST_DERIVED_PORT = 20000, DERIVED_PORT_COUNT = 12000 };

static uint16_t read_port(variables *from, const char *own_name, const char *vertex_name)
{
    int port = variables_int(from, vertex_name, 0, UINT16_MAX, 0);
    return (uint16_t)variables_int(from, own_name, 0, UINT16_MAX, port);
}

static const char *literal_of(const char *host)
{
    return strcasecmp(host, "localhost") == 0 ? LOOPBACK : host;
}

static net_address address_at(const char *host, uint16_t port)
{
    net_address address = {.port = port};
    text_copy(address.host, sizeof address.host, span_of(literal_of(host)));
    return address;
}

static const char *listed_host(const launch *layout, size_t node)
{
    return literal_of(layout->nodes.items[node].address.host);
}

static bool is_first_on_its_host(const launch *layout, size_t node)
{
    for (size_t earlier = 0; earlier < node; earlier++) {
        if (strcasecmp(listed_host(layout, earlier), listed_host(layout, node)) == 0) {
            return false;
        }
    }
    return true;
}

/* Whether the chief dials this node unasked. The others take a free port and register. */
static bool is_peer(const launch *layout, size_t node)
{
    return node < layout->nodes.count && !layout->nodes.items[node].optional &&
           (!layout->nodes_are_tasks || is_first_on_its_host(layout, node));
}

static void list_peers(variables *from, const launch *layout, int ranks_per_task, uint16_t port,
                       cluster *out)
{
    for (size_t i = 0; i < layout->nodes.count; i++) {
        if (i == layout->node || !is_peer(layout, i)) {
            continue;
        }
        cluster_node peer = {.address = address_at(listed_host(layout, i), port)};
        if (layout->nodes_are_tasks) {
            snprintf(peer.name, sizeof peer.name, "worker%zu", i * (size_t)ranks_per_task);
        } else {
            text_copy(peer.name, sizeof peer.name, span_of(peer.address.host));
        }
        if (!array_push(&out->peers, peer)) {
            from->out_of_memory = true;
            return;
        }
    }
}

static bool in_vertex_job(const variables *from)
{
    return variables_text(from, "CLOUD_ML_JOB_ID") != NULL &&
           variables_text(from, "CLUSTER_SPEC") != NULL;
}

static const char *wanted_host(const variables *from, const launch *layout,
                               const net_address *chief)
{
    if (layout->node < layout->nodes.count) {
        const char *own = listed_host(layout, layout->node);
        /* Vertex may call its only machine "localhost", and still reach it from outside. */
        bool is_reached =
            in_vertex_job(from) &&
            (layout->one_node ||
             strcasecmp(layout->nodes.items[layout->node].address.host, "localhost") == 0);
        if (address_host_is_loopback(own) && !is_reached) {
            return own;
        }
    } else if (!layout->one_node && address_host_is_loopback(chief->host)) {
        return chief->host;
    }
    return layout->one_node && !in_vertex_job(from) ? LOOPBACK : EVERY_INTERFACE;
}

/* False when the job needs other machines to reach this one, and may not let them. */
static bool choose_host(variables *from, const launch *layout, const net_address *chief,
                        cluster *out)
{
    net_address chosen = address_at(wanted_host(from, layout, chief), 0);
    variables_address(from, "STEPSCOPE_BIND", &chosen);
    const char *host = literal_of(chosen.host);
    bool allowed = address_host_is_loopback(host) || out->token != NULL || in_vertex_job(from);
    if (!allowed) {
        variables_problem(from, "STEPSCOPE_TOKEN is not set, so the profiler stays on loopback and "
                                "each host is captured alone: give every host the same secret, as "
                                "in `export STEPSCOPE_TOKEN=$(openssl rand -hex 16)`");
    }
    text_copy(out->bind_host, sizeof out->bind_host, span_of(allowed ? host : LOOPBACK));
    return allowed;
}

static void join_chief(const launch *layout, bool is_listed, const net_address *chief, cluster *out)
{
    out->is_chief = false;
    out->chief = *chief;
    out->registers = !is_listed;
    bool shares_a_host = layout->node < layout->nodes.count
                             ? !is_first_on_its_host(layout, layout->node)
                             : address_host_is_loopback(chief->host);
    if (out->registers && shares_a_host && out->profiler_port == chief->port) {
        out->profiler_port = 0;
    }
}

void placement_choose(variables *from, const launch *layout, int ranks_per_task, cluster *out)
{
    out->http_port = read_port(from, "STEPSCOPE_HTTP_PORT", "AIP_HTTP_HANDLER_PORT");
    out->profiler_port = read_port(from, "STEPSCOPE_PROFILER_PORT", "AIP_TF_PROFILER_PORT");
    out->is_chief = true;

    uint16_t derived_port = (uint16_t)(FIRST_DERIVED_PORT + layout->job % DERIVED_PORT_COUNT);
    uint16_t job_port = out->profiler_port != 0 ? out->profiler_port : derived_port;
    net_address named = {.port = 0};
    bool chief_is_named = variables_address(from, "STEPSCOPE_CHIEF", &named);
    net_address chief = address_at(chief_is_named ? named.host : layout->chief.host,
                                   named.port != 0 ? named.port : job_port);

    if (!layout->one_node && chief.host[0] == '\0') {
        variables_problem(from, "the launcher does not say where rank 0 runs, so each host is "
                                "captured alone: set STEPSCOPE_CHIEF to that host");
        strcpy(out->bind_host, LOOPBACK);
        return;
    }
    if (!choose_host(from, layout, &chief, out) || layout->one_node) {
        return;
    }

    /* Tasks may share hosts with other jobs, so without a given port they take any free one. */
    bool ports_are_known = !chief_is_named && (out->profiler_port != 0 || !layout->nodes_are_tasks);
    if (ports_are_known) {
        list_peers(from, layout, ranks_per_task, job_port, out);
    }
    bool is_listed = ports_are_known && is_peer(layout, layout->node);
    if (is_listed) {
        out->profiler_port = job_port;
    }
    if (layout->leads) {
        out->profiler_port = chief.port;
    } else {
        join_chief(layout, is_listed, &chief, out);
    }
}
