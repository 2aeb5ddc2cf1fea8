#include "record/agent_link.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 10, MAX_STARTS = 2 };

/* Processes share an agent when they agree on all of these. */
static const char *const NODE_VARIABLES[] = {
    "CLUSTER_SPEC",
    "TF_CONFIG",
    "MASTER_ADDR",
    "MASTER_PORT",
    "GROUP_RANK",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "SLURM_NODEID",
    "OMPI_MCA_ess_base_jobid",
    "PMIX_NAMESPACE",
    "AIP_TF_PROFILER_PORT",
    "AIP_HTTP_HANDLER_PORT",
    "STEPSCOPE_JOB_ID",
    "STEPSCOPE_HTTP_PORT",
    "STEPSCOPE_PROFILER_PORT",
};

static const char *const RANK_VARIABLES[] = {
    "RANK",          "LOCAL_RANK",           "SLURM_PROCID",
    "SLURM_LOCALID", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
};

void agent_link_add_rank(control_message *hello)
{
    for (size_t i = 0; i < ARRAY_COUNT(RANK_VARIABLES); i++) {
        control_add(hello, RANK_VARIABLES[i], getenv(RANK_VARIABLES[i]));
    }
}

static void name_socket(char *name, size_t capacity)
{
    uint64_t key = TEXT_HASH_SEED;
    bool is_in_a_job = false;
    for (size_t i = 0; i < ARRAY_COUNT(NODE_VARIABLES); i++) {
        span value = span_of(getenv(NODE_VARIABLES[i]));
        key = text_hash(key, (span){value.data, value.size + 1});
        is_in_a_job = is_in_a_job || value.size > 0;
    }
    if (!is_in_a_job) {
        key = (uint64_t)clock_unix_ns() << 22 | (uint64_t)getpid();
    }
    snprintf(name, capacity, CONTROL_SOCKET_PREFIX "%u/%016" PRIx64, geteuid(), key);
}

static void find_program(const char *given, char path[PATH_MAX])
{
    static const char *const BESIDE_LIBRARY[] = {"", "../bin/", "../../bin/"};
    given = given != NULL ? given : text_from_environment("STEPSCOPE_PROGRAM");
    Dl_info library;
    if (given == NULL && dladdr(NODE_VARIABLES, &library) != 0 &&
        strchr(library.dli_fname, '/') != NULL) {
        int folder_size = (int)(strrchr(library.dli_fname, '/') - library.dli_fname);
        for (size_t i = 0; i < ARRAY_COUNT(BESIDE_LIBRARY); i++) {
            snprintf(path, PATH_MAX, "%.*s/%sstepscope", folder_size, library.dli_fname,
                     BESIDE_LIBRARY[i]);
            struct stat facts;
            if (stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && access(path, X_OK) == 0) {
                return;
            }
        }
    }
    text_copy(path, PATH_MAX, span_of(given != NULL ? given : "stepscope"));
}

/* The agent forks again at once, so the trainer is left with no child that it does not know. */
static stepscope_status spawn_agent(const char *program, int listener, stepscope_error *error)
{
    char path[PATH_MAX];
    find_program(program, path);
    char *arguments[] = {path, "agent", NULL};
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    int failure = posix_spawn_file_actions_adddup2(&files, listener, STDIN_FILENO);
    if (failure == 0) {
        failure = posix_spawnp(&child, path, &files, &attributes, arguments, environ);
    }
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    if (failure != 0) {
        errno = failure;
        return error_from_errno(
            error, "cannot start '%s' (put it on PATH, or set STEPSCOPE_PROGRAM)", path);
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return STEPSCOPE_OK;
}

/* Whoever binds the name starts the agent and hands it the socket, so ranks cannot race. */
static stepscope_status start_agent_if_absent(const char *name, const char *program, int *starts,
                                              stepscope_error *error)
{
    held_descriptor listener = {0};
    if (!descriptor_hold(&listener, control_listen(name))) {
        return errno == EADDRINUSE ? STEPSCOPE_OK
                                   : error_from_errno(error, "cannot make the agent's socket");
    }
    stepscope_status status =
        ++*starts > MAX_STARTS ? error_set(error, STEPSCOPE_UNAVAILABLE, "the agent did not start")
                               : spawn_agent(program, listener.number, error);
    descriptor_release(&listener);
    return status;
}

/* UNAVAILABLE when the agent went away, as one does whose last trainer has just left. */
static stepscope_status greet(int link, int memory, control_message *hello, int64_t deadline_ns,
                              stepscope_error *error)
{
    if (control_peer_pid(link) < 0) {
        return error_set(error, STEPSCOPE_DENIED, "another user holds the agent's socket");
    }
    stepscope_status status = control_send(link, hello, memory);
    for (bool waits = status == STEPSCOPE_OK; waits; waits = status == STEPSCOPE_BUSY) {
        int64_t left_ms = (deadline_ns - clock_monotonic_ns()) / NS_PER_MS;
        if (left_ms <= 0) {
            return STEPSCOPE_UNAVAILABLE;
        }
        poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, (int)left_ms);
        status = control_receive(link, hello, NULL);
    }
    return status == STEPSCOPE_OK ? status : STEPSCOPE_UNAVAILABLE;
}

stepscope_status agent_link_open(held_descriptor *link, const char *program, int memory,
                                 control_message *hello, stepscope_error *error)
{
    char name[64];
    name_socket(name, sizeof name);
    int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_SECONDS * NS_PER_SECOND;
    for (int starts = 0; clock_monotonic_ns() < deadline_ns; clock_sleep_ns(10 * NS_PER_MS)) {
        TRY(start_agent_if_absent(name, program, &starts, error));
        if (!descriptor_hold(link, control_connect(name))) {
            continue;
        }
        stepscope_status status = greet(link->number, memory, hello, deadline_ns, error);
        if (status != STEPSCOPE_OK) {
            descriptor_release(link);
        }
        if (status != STEPSCOPE_UNAVAILABLE) {
            return status;
        }
    }
    return error_set(error, STEPSCOPE_TIMED_OUT, "the agent did not answer in %d s",
                     PATIENCE_SECONDS);
}
