/* Open MPI names only the host that runs mpirun, so that host is the chief. */
#include "base/text.h"
#include "cluster/launch.h"

/* Open MPI 4 and older: "<job>.0;tcp://ip,ip:port" or "<job>.0;tcp6://[ip,ip]:port". */
static bool read_launcher_uri(span uri, net_address *out)
{
    span_take_until(&uri, ';');
    span transport = span_take_until(&uri, ';');
    bool version6 = span_starts_with(transport, "tcp6");
    span_take_until(&transport, '/');
    span_take_until(&transport, version6 ? '[' : '/');
    span hosts = span_take_until(&transport, version6 ? ']' : ':');
    bool found = false;
    while (hosts.size > 0 && (!found || address_host_is_loopback(out->host))) {
        net_address address;
        if (address_parse(span_take_until(&hosts, ','), &address, NULL) == STEPSCOPE_OK) {
            *out = address;
            found = true;
        }
    }
    return found;
}

/* Open MPI 5: "prterun-<host>-<pid>@<job>". */
static bool read_namespace(span name, net_address *out)
{
    span_take_until(&name, '-');
    const char *end = name.size == 0 ? NULL : memrchr(name.data, '-', name.size);
    net_address address;
    if (end == NULL || address_parse((span){name.data, (size_t)(end - name.data)}, &address,
                                     NULL) != STEPSCOPE_OK) {
        return false;
    }
    *out = address;
    return true;
}

bool launch_read_open_mpi(variables *from, launch *out)
{
    if (!launch_read_rank(from, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", out)) {
        return false;
    }
    launch_read_local_rank(from, "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", out);

    out->job = variables_hash(from, "OMPI_MCA_ess_base_jobid", TEXT_HASH_SEED);
    out->job = variables_hash(from, "PMIX_NAMESPACE", out->job);
    if (variables_text(from, "STEPSCOPE_CHIEF") != NULL) {
        return true; /* It names the host of rank 0, for when mpirun's own host runs no rank. */
    }
    span launcher = span_of(variables_text(from, "OMPI_MCA_orte_hnp_uri"));
    span daemon = span_of(variables_text(from, "OMPI_MCA_orte_local_daemon_uri"));
    if (read_launcher_uri(launcher, &out->chief)) {
        out->leads = daemon.size > 0 ? span_equal(daemon, launcher) : out->leads;
    } else if (read_namespace(span_of(variables_text(from, "PMIX_NAMESPACE")), &out->chief)) {
        out->leads = launch_is_this_host(out->chief.host);
    }
    return true;
}
