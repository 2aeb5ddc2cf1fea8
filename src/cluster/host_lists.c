/* Platforms that start the same command once on each host: TPU slices, JobSet and SageMaker; and
 * the variables that JAX's users set by hand. A job of one host is no job to them. */
#include "base/text.h"
#include "cluster/launch.h"
#include "wire/json_tree.h"

#include <stdio.h>

static bool add_host(variables *from, const char *name, span text, launch *out)
{
    launch_node node = {0};
    if (address_parse(text, &node.address, NULL) != STEPSCOPE_OK ||
        !launch_add_node(from, out, node)) {
        variables_problem(from, "%s has '%.*s', which is no host", name, (int)MIN_OF(text.size, 60),
                          text.data);
        return false;
    }
    return true;
}

static bool take_place(launch *out, int64_t rank, int64_t world_size)
{
    if (rank < 0 || rank >= world_size || world_size < 2 || world_size > LAUNCH_MAX_RANKS) {
        return false;
    }
    out->rank = (int)rank;
    out->world_size = (int)world_size;
    out->node = (size_t)rank;
    out->leads = rank == 0;
    if (out->nodes.count > 0) {
        out->chief = out->nodes.items[0].address;
    }
    out->job = text_stable_hash(TEXT_HASH_SEED, span_of(address_format(&out->chief).text));
    return true;
}

bool launch_read_tpu(variables *from, launch *out)
{
    for (span rest = span_of(variables_text(from, "TPU_WORKER_HOSTNAMES")); rest.size > 0;) {
        if (!add_host(from, "TPU_WORKER_HOSTNAMES", span_take_until(&rest, ','), out)) {
            return false;
        }
    }
    int hosts = (int)out->nodes.count;
    if (hosts == 0) {
        return false;
    }
    int slices = variables_int(from, "MEGASCALE_NUM_SLICES", 1, LAUNCH_MAX_RANKS, 1);
    if (hosts == 1 && slices == 1) {
        return false;
    }
    int worker = variables_int(from, "TPU_WORKER_ID", 0, hosts - 1, -1);
    if (slices == 1) {
        return take_place(out, worker, hosts);
    }
    /* The list has only this slice's hosts. */
    out->nodes.count = 0;
    int slice = variables_int(from, "MEGASCALE_SLICE_ID", 0, slices - 1, -1);
    return worker >= 0 && variables_address(from, "MEGASCALE_COORDINATOR_ADDRESS", &out->chief) &&
           take_place(out, (int64_t)slice * hosts + worker, (int64_t)slices * hosts);
}

/* Kubernetes sets only JOB_COMPLETION_INDEX. A manifest copies the rest from the pod's labels. */
bool launch_read_jobset(variables *from, launch *out)
{
    const char *set = variables_text(from, "JOBSET_NAME");
    const char *job = variables_text(from, "REPLICATED_JOB_NAME");
    if (set == NULL || job == NULL) {
        return false;
    }
    int pods = variables_int(from, "PROCESSES_IN_JOB", 1, LAUNCH_MAX_RANKS, 0);
    pods = variables_int(from, "JOB_COMPLETIONS", 1, LAUNCH_MAX_RANKS, pods);
    if (pods == 0) {
        return false;
    }
    int total = variables_int(from, "JAX_PROCESS_COUNT", pods, LAUNCH_MAX_RANKS, pods);
    int jobs = variables_int(from, "REPLICATED_JOB_REPLICAS", 1, LAUNCH_MAX_RANKS, total / pods);
    int index = variables_int(from, "JOB_INDEX", 0, jobs - 1, jobs == 1 ? 0 : -1);
    int pod = variables_int(from, "JOB_COMPLETION_INDEX", 0, pods - 1, -1);
    char first[ADDRESS_HOST_CAPACITY];
    snprintf(first, sizeof first, "%s-%s-0-0.%s", set, job, set);
    return pod >= 0 && address_parse(span_of(first), &out->chief, NULL) == STEPSCOPE_OK &&
           take_place(out, (int64_t)index * pods + pod, (int64_t)jobs * pods);
}

bool launch_read_sagemaker(variables *from, launch *out)
{
    const char *text = variables_text(from, "SM_HOSTS");
    const char *own = variables_text(from, "SM_CURRENT_HOST");
    if (text == NULL || own == NULL) {
        return false;
    }
    json_t *hosts = json_from_span(span_of(text));
    int64_t rank = -1;
    bool is_sound = true;
    for (size_t i = 0; i < json_array_size(hosts) && is_sound; i++) {
        span host = span_of(json_string_value(json_array_get(hosts, i)));
        rank = span_is(host, own) ? (int64_t)i : rank;
        is_sound = add_host(from, "SM_HOSTS", host, out);
    }
    json_decref(hosts);
    if (is_sound && rank < 0) {
        variables_problem(from, "SM_HOSTS is not a JSON list that has SM_CURRENT_HOST");
    }
    return is_sound && take_place(out, rank, (int64_t)out->nodes.count);
}

bool launch_read_jax(variables *from, launch *out)
{
    return variables_text(from, "JAX_PROCESS_ID") != NULL &&
           launch_read_rank(from, "JAX_PROCESS_ID", "JAX_NUM_PROCESSES", out) &&
           variables_address(from, "JAX_COORDINATOR_ADDRESS", &out->chief) &&
           take_place(out, out->rank, out->world_size);
}
