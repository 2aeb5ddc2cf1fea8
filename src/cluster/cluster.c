#include "cluster/cluster.h"

#include "base/text.h"
#include "cluster/placement.h"
#include "store/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Outermost first: the order in which they start one another. */
typedef enum launcher {
    KUBERNETES_JOB,
    SAGEMAKER,
    JOBSET,
    TPU,
    JAX,
    SLURM_ALLOCATION,
    SLURM_ARRAY,
    SLURM,
    VERTEX,
    MPICH,
    OPEN_MPI,
    TF_CONFIG,
    TORCHRUN,
    LAUNCHER_COUNT
} launcher;

static const struct {
    /* These two for one that places a trainer in its job. */
    const char *name;
    bool (*read)(variables *from, launch *out);
    /* The variables of one that starts copies of any command. */
    const char *task_index;
    const char *task_count;
    const char *first_index; /* If not 0. */
} LAUNCHERS[LAUNCHER_COUNT] = {
    [KUBERNETES_JOB] = {NULL, NULL, "JOB_COMPLETION_INDEX", "JOB_COMPLETIONS"},
    [SAGEMAKER] = {"sagemaker", launch_read_sagemaker},
    [JOBSET] = {"jobset", launch_read_jobset},
    [TPU] = {"tpu", launch_read_tpu},
    [JAX] = {"jax", launch_read_jax},
    [SLURM_ALLOCATION] = {NULL, NULL, "SLURM_PROCID", "SLURM_NTASKS"},
    [SLURM_ARRAY] = {NULL, NULL, "SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_COUNT",
                     "SLURM_ARRAY_TASK_MIN"},
    [SLURM] = {"slurm", launch_read_slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    [VERTEX] = {"vertex", launch_read_vertex},
    [MPICH] = {"mpich", launch_read_mpich, "PMI_RANK", "PMI_SIZE"},
    [OPEN_MPI] = {"open_mpi", launch_read_open_mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    [TF_CONFIG] = {"tf_config", launch_read_tf_config},
    [TORCHRUN] = {"torchrun", launch_read_torchrun},
};

static const launch ALONE = {.world_size = 1, .one_node = true, .leads = true};

static void name_launchers(const bool *present, cluster *out)
{
    size_t size = 0;
    strcpy(out->launcher, "none");
    for (launcher i = 0; i < LAUNCHER_COUNT; i++) {
        if (present[i]) {
            size += (size_t)snprintf(out->launcher + size, sizeof out->launcher - size, "%s%s",
                                     size > 0 ? "+" : "", LAUNCHERS[i].name);
        }
    }
}

/* The innermost launcher that started several processes numbers them. */
static const launch *find_ranks(const launch *found, const bool *present)
{
    const launch *ranks = &ALONE;
    for (launcher i = 0; i < LAUNCHER_COUNT; i++) {
        if (present[i] && (found[i].world_size > 1 || ranks->world_size == 1)) {
            ranks = &found[i];
        }
    }
    return ranks;
}

static void place_worker(variables *from, const launch *found, const bool *present, cluster *out)
{
    const launch *ranks = find_ranks(found, present);
    const launch *layout = ranks;
    out->rank = ranks->rank;
    out->world_size = ranks->world_size;

    /* Vertex starts one launcher on each replica, and knows the replicas better than they do. */
    const launch *replicas = &found[VERTEX];
    int ranks_per_task = 1;
    if (present[VERTEX] && ranks != replicas && !replicas->one_node) {
        layout = replicas;
        ranks_per_task = MAX_OF(ranks->local_size, 1);
        /* Where each replica's launcher stands alone, each has a rank 0. */
        if (ranks->one_node && ranks->world_size <= LAUNCH_MAX_RANKS / replicas->world_size) {
            ranks_per_task = ranks->world_size;
            out->rank += replicas->rank * ranks->world_size;
            out->world_size *= replicas->world_size;
        }
    }
    snprintf(out->worker, sizeof out->worker, "worker%d", out->rank);
    if (ranks->node_of_local_rank > 0) {
        snprintf(out->worker, sizeof out->worker, "node%d-worker%d", ranks->node_of_local_rank,
                 ranks->rank);
    }
    placement_choose(from, layout, ranks_per_task, out);
}

static void read_launchers(variables *from, cluster *out)
{
    launch found[LAUNCHER_COUNT] = {0};
    bool present[LAUNCHER_COUNT];
    for (launcher i = 0; i < LAUNCHER_COUNT; i++) {
        present[i] = LAUNCHERS[i].read != NULL && LAUNCHERS[i].read(from, &found[i]);
    }
    /* srun and Open MPI may set MPICH's variables too. Hydra's own srun starts one proxy a node. */
    if (present[OPEN_MPI] ||
        (present[SLURM] && found[SLURM].world_size == found[MPICH].world_size)) {
        present[MPICH] = false;
    } else if (present[MPICH] && present[SLURM] && !found[MPICH].one_node) {
        found[MPICH].one_node = found[SLURM].one_node;
        found[MPICH].leads = found[SLURM].leads;
        found[MPICH].chief = found[SLURM].chief;
        found[MPICH].job = found[SLURM].job;
    }
    /* Those before Slurm count hosts, and so never know the ranks better than Lightning does. */
    for (launcher i = SLURM; i < TORCHRUN && found[TORCHRUN].is_inferred; i++) {
        present[TORCHRUN] &= !present[i] || found[i].world_size == 1;
    }
    /* Vertex describes its replicas twice. */
    if (present[VERTEX] && found[TF_CONFIG].world_size <= found[VERTEX].world_size) {
        present[TF_CONFIG] = false;
    }
    /* And a third time, in torch.distributed's variables, though no torchrun has run. */
    const launch *tasks = &found[present[TF_CONFIG] ? TF_CONFIG : VERTEX];
    if ((present[VERTEX] || present[TF_CONFIG]) && found[TORCHRUN].local_size == 0 &&
        found[TORCHRUN].world_size == tasks->world_size) {
        present[TORCHRUN] = false;
    }
    name_launchers(present, out);
    place_worker(from, found, present, out);
    for (launcher i = 0; i < LAUNCHER_COUNT; i++) {
        free(found[i].nodes.items);
    }
}

char *cluster_whole_logdir(const char *logdir)
{
    if (logdir[0] == '/' || store_is_remote(logdir)) {
        return strdup(logdir);
    }
    char *folder = getcwd(NULL, 0);
    char *path = text_format("%s/%s", folder != NULL ? folder : "/tmp", logdir);
    free(folder);
    return path;
}

static char *read_logdir(variables *from)
{
    const char *name = "STEPSCOPE_LOGDIR";
    if (variables_text(from, name) == NULL) {
        name = "AIP_TENSORBOARD_LOG_DIR";
    }
    if (variables_text(from, name) == NULL) {
        name = "STEPSCOPE_DEFAULT_LOGDIR";
    }
    const char *logdir = variables_text(from, name);
    stepscope_error error;
    if (logdir != NULL && store_check_path(logdir, &error) != STEPSCOPE_OK) {
        variables_problem(from, "%s: %s", name, error.message);
        logdir = NULL;
    }
    return cluster_whole_logdir(logdir == NULL ? "logs" : logdir);
}

static void read_token(variables *from, cluster *out)
{
    const char *token = variables_text(from, "STEPSCOPE_TOKEN");
    if (token == NULL) {
        return;
    }
    for (const char *at = token; *at != '\0'; at++) {
        if (*at <= ' ' || *at > '~') {
            variables_problem(from, "STEPSCOPE_TOKEN may hold only visible ASCII characters");
            return;
        }
    }
    out->token = strdup(token);
    from->out_of_memory |= out->token == NULL;
}

/* A job with a Vertex AI TensorBoard has all of these. A job without one has no need of any. */
static void check_tensorboard(variables *from, const cluster *place)
{
    static const char *const NEEDED[] = {"AIP_TENSORBOARD_API_URI", "AIP_TENSORBOARD_RESOURCE_NAME",
                                         "AIP_TENSORBOARD_LOG_DIR", "CLOUD_ML_JOB_ID"};
    const char *resource = variables_text(from, "AIP_TENSORBOARD_RESOURCE_NAME");
    if (resource == NULL && variables_text(from, "AIP_TENSORBOARD_API_URI") == NULL) {
        return;
    }
    for (size_t i = 0; i < ARRAY_COUNT(NEEDED); i++) {
        if (variables_text(from, NEEDED[i]) == NULL) {
            variables_problem(from, "%s is not set, and uploading to Vertex AI needs it",
                              NEEDED[i]);
        }
    }
    int end = 0;
    if (resource != NULL &&
        (sscanf(resource, "projects/%*[^/]/locations/%*[^/]/tensorboards/%*[^/]%n", &end) != 0 ||
         resource[end] != '\0')) {
        variables_problem(from, "AIP_TENSORBOARD_RESOURCE_NAME is not "
                                "projects/P/locations/L/tensorboards/T");
    }
    if (place->is_chief && variables_text(from, "AIP_HTTP_HANDLER_PORT") == NULL &&
        variables_text(from, "STEPSCOPE_HTTP_PORT") == NULL) {
        variables_problem(from, "AIP_HTTP_HANDLER_PORT is not set, so Vertex AI cannot ask for a "
                                "capture");
    }
}

stepscope_status cluster_read(const char *const *environment, cluster *out, stepscope_error *error)
{
    *out = (cluster){0};
    variables from = {.entries = environment, .problems = &out->problems};
    out->logdir = read_logdir(&from);
    read_token(&from, out);
    read_launchers(&from, out);
    check_tensorboard(&from, out);
    if (out->logdir == NULL || from.out_of_memory) {
        return error_no_memory(error);
    }
    return buffer_status(&out->problems, error);
}

cluster_task cluster_read_task(const char *const *environment)
{
    buffer problems = {0};
    variables from = {.entries = environment, .problems = &problems};
    cluster_task task = {0, 1};
    for (launcher i = 0; i < LAUNCHER_COUNT; i++) {
        const char *name = LAUNCHERS[i].task_index;
        int index = name == NULL ? -1 : variables_int(&from, name, 0, INT32_MAX, -1);
        int count = index < 0 ? 0 : variables_int(&from, LAUNCHERS[i].task_count, 0, INT32_MAX, 0);
        /* Kubernetes gives the index alone. */
        if (count > 1 || (i == KUBERNETES_JOB && index >= 0 && count == 0)) {
            name = LAUNCHERS[i].first_index;
            int first = name == NULL ? 0 : variables_int(&from, name, 0, INT32_MAX, 0);
            task = (cluster_task){index - first, count};
        }
    }
    buffer_release(&problems);
    return task;
}

void cluster_release(cluster *place)
{
    free(place->peers.items);
    free(place->logdir);
    free(place->token);
    buffer_release(&place->problems);
    *place = (cluster){0};
}
