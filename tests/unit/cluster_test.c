#include "cluster/cluster.h"
#include "cluster/group.h"
#include "support/testing.h"

#include <unistd.h>

enum { MAX_VARIABLES = 14 };

#define TASK(pool, index) ",\"task\":{\"type\":\"" pool "\",\"index\":" #index "}}"
#define SPEC(pools, pool, index) "CLUSTER_SPEC={\"cluster\":{" pools "}" TASK(pool, index)
#define TF(pools, pool, index) "TF_CONFIG={\"cluster\":{" pools "}" TASK(pool, index)
#define POOLS "\"workerpool1\":[\"b:2222\",\"c:2222\"],\"workerpool0\":[\"a:2222\"]"
#define LOCAL_POOLS "\"workerpool0\":[\"127.0.0.1:1\"],\"workerpool1\":[\"127.0.0.2:1\"]"
#define ONE_HOST "\"worker\":[\"localhost:1\",\"127.0.0.1:2\"]"
#define IN_VERTEX "CLOUD_ML_JOB_ID=7", "AIP_TF_PROFILER_PORT=6009"
#define TOKEN "STEPSCOPE_TOKEN=secret"
#define SRUN(hosts, node, rank)                                                                    \
    "SLURM_STEP_NODELIST=" hosts, "SLURM_NODEID=" #node, "SLURM_PROCID=" #rank, "SLURM_NTASKS=8"
#define TORCHRUN(master, node, rank, size)                                                         \
    "MASTER_ADDR=" master, "GROUP_RANK=" #node, "RANK=" #rank, "WORLD_SIZE=" #size,                \
        "LOCAL_WORLD_SIZE=2"
#define MPIRUN(rank, local_size)                                                                   \
    "OMPI_COMM_WORLD_RANK=" #rank, "OMPI_COMM_WORLD_SIZE=4",                                       \
        "OMPI_COMM_WORLD_LOCAL_SIZE=" #local_size
#define HYDRA(rank, local)                                                                         \
    "PMI_RANK=" #rank, "PMI_SIZE=4", "MPI_LOCALRANKID=" #local, "MPI_LOCALNRANKS=2"
#define SLICE(id) "TPU_WORKER_HOSTNAMES=t0.svc,t1.svc", ("TPU_WORKER_ID=" #id)
#define JOBSET(pod)                                                                                \
    "JOBSET_NAME=set", "REPLICATED_JOB_NAME=w", "JOB_COMPLETIONS=4", ("JOB_COMPLETION_INDEX=" #pod)
#define SAGEMAKER(own) "SM_HOSTS=[\"algo-1\",\"algo-2\"]", ("SM_CURRENT_HOST=" own)

static cluster read_or_fail(const char *const *environment)
{
    cluster place;
    REQUIRE(cluster_read(environment, &place, NULL) == STEPSCOPE_OK);
    return place;
}

/* A derived port is shown as "*". */
static void describe_address(buffer *out, const char *host, uint16_t port)
{
    buffer_printf(out, port >= 20000 ? "%s@*" : "%s@%u", host, port);
}

static void describe(const cluster *place, buffer *out)
{
    buffer_printf(out, "%s %s/%d ", place->launcher, place->worker, place->world_size);
    describe_address(out, place->bind_host, place->profiler_port);
    buffer_append_text(out, place->is_chief ? " leads" : place->registers ? " joins " : " under ");
    if (!place->is_chief) {
        describe_address(out, place->chief.host, place->chief.port);
    }
    for (size_t i = 0; place->is_chief && i < place->peers.count; i++) {
        const cluster_node *peer = &place->peers.items[i];
        buffer_printf(out, " %s=", peer->name);
        describe_address(out, peer->address.host, peer->address.port);
    }
}

static const struct {
    const char *environment[MAX_VARIABLES];
    const char *want;
} PLACES[] = {
    {{NULL}, "none worker0/1 127.0.0.1@0 leads"},
    {{TOKEN, "RANK=3", "TF_CONFIG={}", "CLUSTER_SPEC="}, "none worker0/1 127.0.0.1@0 leads"},
    {{TOKEN, "STEPSCOPE_BIND=::"}, "none worker0/1 ::@0 leads"},
    {{SPEC(POOLS, "workerpool0", 0), IN_VERTEX},
     "vertex worker0/3 ::@6009 leads worker1=b@6009 worker2=c@6009"},
    {{SPEC(POOLS, "workerpool1", 1), TF("\"worker\":[\"x:1\"]", "worker", 0), IN_VERTEX},
     "vertex worker2/3 ::@6009 under a@6009"},
    {{SPEC("\"chief\":[\"a\"]", "chief", 0), IN_VERTEX}, "vertex worker0/1 ::@6009 leads"},
    {{SPEC("\"chief\":[\"localhost:1234\"]", "chief", 0), IN_VERTEX},
     "vertex worker0/1 ::@6009 leads"},
    {{SPEC("\"chief\":[\"localhost:1234\"]", "chief", 0)}, "vertex worker0/1 127.0.0.1@0 leads"},
    {{SPEC("\"chief\":[\"a\"],\"workerpool2\":[\"r\"]", "chief", 0), IN_VERTEX},
     "vertex worker0/1 ::@6009 leads"},
    {{SPEC("\"chief\":[\"a\"],\"workerpool2\":[\"r\"]", "workerpool2", 0), IN_VERTEX},
     "vertex worker1/2 ::@6009 joins a@6009"},
    {{SPEC(LOCAL_POOLS, "workerpool1", 0), "AIP_TF_PROFILER_PORT=6009"},
     "vertex worker1/2 127.0.0.2@6009 under 127.0.0.1@6009"},
    {{SPEC(LOCAL_POOLS, "workerpool0", 0), IN_VERTEX, "STEPSCOPE_PROFILER_PORT=7"},
     "vertex worker0/2 127.0.0.1@7 leads worker1=127.0.0.2@7"},
    {{SPEC(POOLS, "workerpool1", 0), IN_VERTEX, TORCHRUN("c", 0, 1, 6)},
     "vertex+torchrun worker1/6 ::@6009 under a@6009"},
    {{SPEC(POOLS, "workerpool0", 0), IN_VERTEX, TORCHRUN("a", 0, 1, 2)},
     "vertex+torchrun worker1/6 ::@6009 leads worker2=b@6009 worker4=c@6009"},
    {{SPEC(POOLS, "workerpool1", 1), IN_VERTEX, TORCHRUN("c", 0, 1, 2)},
     "vertex+torchrun worker5/6 ::@6009 under a@6009"},
    {{SPEC(LOCAL_POOLS, "workerpool1", 0), "RANK=1", "WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1"},
     "vertex worker1/2 127.0.0.2@0 joins 127.0.0.1@*"},
    {{TF(ONE_HOST, "worker", 0)}, "tf_config worker0/2 127.0.0.1@* leads"},
    {{TF(ONE_HOST, "worker", 1)}, "tf_config worker1/2 127.0.0.1@0 joins 127.0.0.1@*"},
    {{TF(ONE_HOST, "worker", 1), "AIP_TF_PROFILER_PORT=6009"},
     "tf_config worker1/2 127.0.0.1@0 joins 127.0.0.1@6009"},
    {{TF(ONE_HOST, "evaluator", 0)}, "tf_config worker2/3 127.0.0.1@0 joins 127.0.0.1@*"},
    {{TF("\"worker\":[\"[fd00::2]:1\"],\"master\":[\"[::1]:1\"]", "master", 0), IN_VERTEX},
     "tf_config worker0/2 ::1@6009 leads worker1=fd00::2@6009"},
    {{TF(ONE_HOST, "worker", 1), SRUN("n1", 0, 5)},
     "slurm+tf_config worker1/2 127.0.0.1@0 joins 127.0.0.1@*"},
    {{TORCHRUN("host", 0, 1, 2)}, "torchrun worker1/2 127.0.0.1@0 leads"},
    {{TORCHRUN("host", 0, 1, 4), TOKEN}, "torchrun worker1/4 ::@* leads"},
    {{TORCHRUN("fd00::1", 1, 2, 4), TOKEN}, "torchrun worker2/4 ::@0 joins fd00::1@*"},
    {{TORCHRUN("localhost", 1, 2, 4)}, "torchrun worker2/4 127.0.0.1@0 joins 127.0.0.1@*"},
    {{TORCHRUN("host", 1, 2, 4), TOKEN, "STEPSCOPE_CHIEF=other:7"},
     "torchrun worker2/4 ::@0 joins other@7"},
    {{TORCHRUN("host", 0, 0, 4), TOKEN, "STEPSCOPE_CHIEF=other:7"},
     "torchrun worker0/4 ::@7 leads"},
    {{"RANK=1", "RANK=0", "WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1"},
     "torchrun worker1/2 127.0.0.1@0 leads"},
    {{TORCHRUN("n1", 1, 3, 4), SRUN("n[1-2]", 0, 0), TOKEN},
     "slurm+torchrun worker3/4 ::@0 joins n1@*"},
    {{"NODE_RANK=0", "LOCAL_RANK=2", "WORLD_SIZE=3"}, "torchrun worker2/3 127.0.0.1@0 leads"},
    {{"NODE_RANK=0", "WORLD_SIZE=4", "MASTER_ADDR=host", TOKEN}, "torchrun worker0/4 ::@* leads"},
    {{"NODE_RANK=1", "LOCAL_RANK=1", "WORLD_SIZE=4", "NNODES=2", "MASTER_ADDR=host", TOKEN},
     "torchrun worker3/4 ::@0 joins host@*"},
    {{"NODE_RANK=1", "LOCAL_RANK=1", "WORLD_SIZE=4", "MASTER_ADDR=host", TOKEN},
     "torchrun node1-worker1/4 ::@0 joins host@*"},
    {{"LOCAL_RANK=0", "WORLD_SIZE=8", SRUN("n[1-2]", 1, 4), TOKEN},
     "slurm worker4/8 ::@* under n1@*"},
    {{"SLURM_JOB_ID=1", "SLURM_PROCID=0", "SLURM_NTASKS=8"}, "none worker0/1 127.0.0.1@0 leads"},
    {{SRUN("n1", 0, 3)}, "slurm worker3/8 127.0.0.1@0 leads"},
    {{SRUN("n[009-010,07],m2", 0, 1), TOKEN},
     "slurm worker1/8 ::@* leads n010=n010@* n07=n07@* m2=m2@*"},
    {{SRUN("r[1-2]n[3,5]x", 0, 0), TOKEN},
     "slurm worker0/8 ::@* leads r1n5x=r1n5x@* r2n3x=r2n3x@* r2n5x=r2n5x@*"},
    {{SRUN("n[1-2]", 1, 4), TOKEN}, "slurm worker4/8 ::@* under n1@*"},
    {{MPIRUN(3, 4)}, "open_mpi worker3/4 127.0.0.1@0 leads"},
    {{MPIRUN(2, 2), TOKEN, "OMPI_MCA_orte_hnp_uri=5.0;tcp://10.0.0.1:9",
      "OMPI_MCA_orte_local_daemon_uri=5.0;tcp://10.0.0.1:9"},
     "open_mpi worker2/4 ::@* leads"},
    {{MPIRUN(1, 2), TOKEN, "OMPI_MCA_orte_hnp_uri=5.0;tcp://127.0.0.1,10.0.0.1,10.0.1.1:9"},
     "open_mpi worker1/4 ::@0 joins 10.0.0.1@*"},
    {{MPIRUN(1, 2), TOKEN, "OMPI_MCA_orte_hnp_uri=5.0;tcp6://[fd00::1,fd00::2]:9"},
     "open_mpi worker1/4 ::@0 joins fd00::1@*"},
    {{MPIRUN(1, 2), TOKEN, "PMIX_NAMESPACE=prterun-gpu-a-4711@1"},
     "open_mpi worker1/4 ::@0 joins gpu-a@*"},
    {{"PMI_RANK=1", "PMI_SIZE=2", "MPI_LOCALNRANKS=2"}, "mpich worker1/2 127.0.0.1@0 leads"},
    {{HYDRA(1, 1), TOKEN, "STEPSCOPE_CHIEF=a"}, "mpich worker1/4 ::@* leads"},
    {{HYDRA(3, 1), TOKEN, "STEPSCOPE_CHIEF=a"}, "mpich worker3/4 ::@0 joins a@*"},
    {{HYDRA(3, 1), SRUN("n[1-2]", 1, 1), TOKEN}, "slurm+mpich worker3/4 ::@0 joins n1@*"},
    {{"PMI_RANK=4", "PMI_SIZE=8", SRUN("n[1-2]", 1, 4), TOKEN}, "slurm worker4/8 ::@* under n1@*"},
    {{"TPU_WORKER_HOSTNAMES=localhost", "TPU_WORKER_ID=0"}, "none worker0/1 127.0.0.1@0 leads"},
    {{SLICE(0), TOKEN}, "tpu worker0/2 ::@* leads t1.svc=t1.svc@*"},
    {{SLICE(1), TOKEN}, "tpu worker1/2 ::@* under t0.svc@*"},
    {{SLICE(0), TOKEN, "MEGASCALE_NUM_SLICES=3", "MEGASCALE_SLICE_ID=2",
      "MEGASCALE_COORDINATOR_ADDRESS=first:8080"},
     "tpu worker4/6 ::@0 joins first@*"},
    {{JOBSET(0), TOKEN}, "jobset worker0/4 ::@* leads"},
    {{JOBSET(3), TOKEN, "REPLICATED_JOB_REPLICAS=2", "JOB_INDEX=1"},
     "jobset worker7/8 ::@0 joins set-w-0-0.set@*"},
    {{SAGEMAKER("algo-1"), TOKEN}, "sagemaker worker0/2 ::@* leads algo-2=algo-2@*"},
    {{SAGEMAKER("algo-2"), TOKEN}, "sagemaker worker1/2 ::@* under algo-1@*"},
    {{SAGEMAKER("algo-2"), TORCHRUN("algo-1", 1, 3, 4), TOKEN},
     "sagemaker+torchrun worker3/4 ::@0 joins algo-1@*"},
    {{"JAX_COORDINATOR_ADDRESS=a:1234", "JAX_NUM_PROCESSES=3", "JAX_PROCESS_ID=2", TOKEN},
     "jax worker2/3 ::@0 joins a@*"},
};

TEST(each_launcher_places_its_workers)
{
    for (size_t i = 0; i < ARRAY_COUNT(PLACES); i++) {
        cluster place = read_or_fail(PLACES[i].environment);
        buffer got = {0};
        describe(&place, &got);
        if (strcmp(buffer_text(&got), PLACES[i].want) != 0 || place.problems.size > 0) {
            FAIL("want %s\ngot  %s\n%s", PLACES[i].want, got.data, buffer_text(&place.problems));
        }
        buffer_release(&got);
        cluster_release(&place);
    }
}

TEST(a_process_group_places_a_node_that_no_launcher_has)
{
    static const struct {
        const char *environment[MAX_VARIABLES];
        const char *coordinator;
        int ranks[2];     /* Of the node's workers, as they tell. */
        const char *want; /* After the worker's name. */
    } cases[] = {
        {{TOKEN}, "far:1234", {0, 1}, "/4 ::@* leads"},
        {{TOKEN}, "far:1234", {2, 3}, "/4 ::@0 joins far@*"},
        {{TOKEN}, "far:1234", {1, 0}, "/4 ::@* leads"},
        {{NULL}, "far:1234", {0, 1}, "/4 127.0.0.1@* leads"},
        {{NULL}, "far:1234", {2, 3}, "/4 127.0.0.1@0 leads"},
        {{NULL}, "localhost:1234", {1, 1}, "/4 127.0.0.1@0 joins 127.0.0.1@*"},
        {{TOKEN}, "tcp://[fd00::7]:1234", {2, 3}, "/4 ::@0 joins fd00::7@*"},
        {{TOKEN}, "tcp://localhost:1234", {1, 0}, "/1 127.0.0.1@0 leads"},
        {{TOKEN}, "file:///shared", {2, 3}, "/1 127.0.0.1@0 leads"},
        {{TOKEN, "STEPSCOPE_CHIEF=far"}, "ray://7", {2, 3}, "/4 ::@0 joins far@*"},
        {{SRUN("n1", 0, 3), TOKEN}, "far:1234", {3, 3}, "/8 127.0.0.1@0 leads"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        cluster place = read_or_fail(cases[i].environment);
        for (size_t j = 0; j < 2; j++) {
            cluster_group group = {cases[i].ranks[j], 4, cases[i].coordinator};
            (void)cluster_join_group(cases[i].environment, group, &place);
        }
        buffer got = {0};
        describe(&place, &got);
        if (!span_ends_with(buffer_span(&got), cases[i].want)) {
            FAIL("case %zu: want %s\ngot  %s", i, cases[i].want, buffer_text(&got));
        }
        buffer_release(&got);
        cluster_release(&place);
    }
}

TEST(one_message_names_every_bad_variable_and_the_node_stays_on_loopback)
{
    static const struct {
        const char *environment[MAX_VARIABLES];
        const char *want[6];
    } cases[] = {
        {{"CLUSTER_SPEC={", "TF_CONFIG=[]", "AIP_TF_PROFILER_PORT=x", "AIP_HTTP_HANDLER_PORT=70000",
          "AIP_TENSORBOARD_LOG_DIR=az://b"},
         {"CLUSTER_SPEC is not JSON", "TF_CONFIG: it has no", "AIP_TF_PROFILER_PORT is 'x'",
          "AIP_HTTP_HANDLER_PORT is '70000'", "AIP_TENSORBOARD_LOG_DIR"}},
        {{"CLUSTER_SPEC={\"cluster\":{\"worker_pools\":[{}]},\"task\":{\"worker_pool_index\":0}}"},
         {"task.type"}},
        {{SPEC(POOLS, "workerpool1", 2)}, {"task 2 of 'workerpool1'"}},
        {{SPEC("\"chief\":[\"a b\"]", "chief", 0)}, {"'a b' is not host"}},
        {{SPEC(POOLS, "workerpool1", 1)}, {"export STEPSCOPE_TOKEN="}},
        {{"STEPSCOPE_BIND=0.0.0.0"}, {"export STEPSCOPE_TOKEN="}},
        {{TORCHRUN("host", 1, 2, 4), "STEPSCOPE_TOKEN=a\nb"}, {"visible ASCII"}},
        {{"RANK=4", "WORLD_SIZE=4", "MASTER_ADDR=\x1b[2J"}, {"RANK is '4'", "'\\x1b[2J'"}},
        {{MPIRUN(1, 2), TOKEN}, {"set STEPSCOPE_CHIEF"}},
        {{HYDRA(3, 1), TOKEN}, {"set STEPSCOPE_CHIEF"}},
        {{SLICE(2), SAGEMAKER("algo-3"), JOBSET(4)},
         {"TPU_WORKER_ID is '2'", "SM_HOSTS is not", "JOB_COMPLETION_INDEX is '4'"}},
        {{SLICE(1)}, {"export STEPSCOPE_TOKEN="}},
        {{SRUN("n[3-1]", 0, 0)}, {"SLURM_STEP_NODELIST"}},
        {{SRUN("n[1-2", 0, 0)}, {"SLURM_STEP_NODELIST"}},
        {{SRUN("n[0-999999999]", 0, 0)}, {"at most 16384 hosts"}},
        {{"AIP_TENSORBOARD_RESOURCE_NAME=projects/p"},
         {"AIP_TENSORBOARD_API_URI is not set", "CLOUD_ML_JOB_ID", "AIP_TENSORBOARD_LOG_DIR",
          "is not projects/P", "AIP_HTTP_HANDLER_PORT"}},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        cluster place = read_or_fail(cases[i].environment);
        for (const char *const *want = cases[i].want; *want != NULL; want++) {
            if (strstr(buffer_text(&place.problems), *want) == NULL) {
                FAIL("no \"%s\" in: %s", *want, buffer_text(&place.problems));
            }
        }
        REQUIRE(place.is_chief && !place.registers && place.peers.count == 0);
        assert_string_equal(place.bind_host, "127.0.0.1");
        cluster_release(&place);
    }
}

TEST(a_list_of_too_many_tasks_is_refused)
{
    buffer spec = {0};
    buffer_append_text(&spec, "TF_CONFIG={\"cluster\":{\"worker\":[\"a:1\"");
    for (int i = 0; i < CLUSTER_MAX_NODES; i++) {
        buffer_printf(&spec, ",\"n%d:1\"", i);
    }
    buffer_append_text(&spec, "]}" TASK("worker", 0));
    cluster place = read_or_fail((const char *[]){buffer_text(&spec), NULL});
    REQUIRE(strstr(buffer_text(&place.problems), "more than 16384 tasks") != NULL);
    cluster_release(&place);
    buffer_release(&spec);
}

TEST(nodes_agree_on_a_derived_port_and_jobs_do_not)
{
    cluster chief =
        read_or_fail((const char *[]){TORCHRUN("localhost", 0, 0, 4), "MASTER_PORT=29500", NULL});
    cluster worker =
        read_or_fail((const char *[]){TORCHRUN("127.0.0.1", 1, 3, 4), "MASTER_PORT=29500", NULL});
    cluster other =
        read_or_fail((const char *[]){TORCHRUN("localhost", 0, 0, 4), "MASTER_PORT=29501", NULL});
    assert_int_equal(worker.chief.port, chief.profiler_port);
    assert_int_equal(chief.profiler_port, 29603); /* As in release 0.1. */
    assert_int_not_equal(other.profiler_port, chief.profiler_port);
    cluster_release(&chief);
    cluster_release(&worker);
    cluster_release(&other);
}

TEST(the_logdir_is_absolute)
{
    static const struct {
        const char *environment[3];
        const char *want;
    } cases[] = {
        {{NULL}, "/usr/logs"},
        {{"AIP_TENSORBOARD_LOG_DIR=gs://b/logs/"}, "gs://b/logs/"},
        {{"AIP_TENSORBOARD_LOG_DIR=/a", "STEPSCOPE_LOGDIR=b"}, "/usr/b"},
    };
    REQUIRE(chdir("/usr") == 0);
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        cluster place = read_or_fail(cases[i].environment);
        assert_string_equal(place.logdir, cases[i].want);
        cluster_release(&place);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_launcher_places_its_workers),
        cmocka_unit_test(a_process_group_places_a_node_that_no_launcher_has),
        cmocka_unit_test(one_message_names_every_bad_variable_and_the_node_stays_on_loopback),
        cmocka_unit_test(nodes_agree_on_a_derived_port_and_jobs_do_not),
        cmocka_unit_test(a_list_of_too_many_tasks_is_refused),
        cmocka_unit_test(the_logdir_is_absolute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
