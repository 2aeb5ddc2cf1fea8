#include "record/agent_link.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "record/reader_permit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 10, MOVE_TIMEOUT_SECONDS = 2, MAX_STARTS = 2, NAME_CAPACITY = 64 };

static const char *const MASTER_VARIABLES[] = {"MASTER_ADDR", "MASTER_PORT"};

static const char *const NODE_VARIABLES[] = {
    "CLUSTER_SPEC",
    "TF_CONFIG",
    "GROUP_RANK",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "SLURM_NODEID",
    "OMPI_MCA_ess_base_jobid",
    "PMIX_NAMESPACE",
    "PMI_JOBID",
    "JAX_PROCESS_ID",
    "AIP_TF_PROFILER_PORT",
    "AIP_HTTP_HANDLER_PORT",
    "STEPSCOPE_JOB_ID",
    "STEPSCOPE_HTTP_PORT",
    "STEPSCOPE_PROFILER_PORT",
};

static const char *const RANK_VARIABLES[] = {
    "RANK",          "LOCAL_RANK",           "SLURM_PROCID",
    "SLURM_LOCALID", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
    "NODE_RANK",     "WORLD_SIZE",           "LOCAL_WORLD_SIZE",
    "PMI_RANK",      "MPI_LOCALRANKID",
};

void agent_link_add_rank(control_message *hello)
{
    for (size_t i = 0; i < ARRAY_COUNT(RANK_VARIABLES); i++) {
        control_add(hello, RANK_VARIABLES[i], getenv(RANK_VARIABLES[i]));
    }
}

void agent_link_add_coordinator(control_message *message, const char *group_address)
{
    const char *master = text_from_environment("MASTER_ADDR");
    char url[320];
    if (master != NULL && (group_address[0] == '\0' || strncmp(group_address, "env:", 4) == 0)) {
        bool is_v6 = strchr(master, ':') != NULL;
        snprintf(url, sizeof url, "tcp://%s%s%s:%s", is_v6 ? "[" : "", master, is_v6 ? "]" : "",
                 span_of(getenv("MASTER_PORT")).data);
        group_address = url;
    }
    control_add(message, "coordinator", group_address);
}

/* MPICH gives a job no id, but a node's ranks each hold a socket to one process. 0 if none. */
static int hydra_proxy_pid(void)
{
    int64_t descriptor = 0;
    return text_to_int(span_of(getenv("PMI_FD")), &descriptor) && descriptor <= INT_MAX
               ? MAX_OF(control_peer_pid((int)descriptor), 0)
               : 0;
}

typedef struct socket_name {
    char text[NAME_CAPACITY];
} socket_name;

static uint64_t hash_text(uint64_t key, const char *text)
{
    span value = span_of(text);
    return text_hash(key, (span){value.data, value.size + 1});
}

/* Returns how many of them are set. */
static size_t hash_variables(uint64_t *key, const char *const *names, size_t count)
{
    size_t set_count = 0;
    for (size_t i = 0; i < count; i++) {
        *key = hash_text(*key, getenv(names[i]));
        set_count += text_from_environment(names[i]) != NULL;
    }
    return set_count;
}

static socket_name name_of(uint64_t key)
{
    socket_name name;
    snprintf(name.text, sizeof name.text, CONTROL_SOCKET_PREFIX "%u/%016" PRIx64, geteuid(), key);
    return name;
}

/* `last_address` is the group's, for a job that nothing else names. */
static socket_name name_for_job(const char *group_address, const char *last_address)
{
    int proxy = text_from_environment("SLURM_STEP_ID") != NULL ? 0 : hydra_proxy_pid();
    uint64_t key = TEXT_HASH_SEED + (uint64_t)proxy;
    /* Lightning's launcher sets it to 0 where the user has not. */
    const char *node = text_from_environment("NODE_RANK");
    key = hash_text(key, node != NULL ? node : "0");
    size_t set_count = hash_variables(&key, NODE_VARIABLES, ARRAY_COUNT(NODE_VARIABLES)) +
                       hash_variables(&key, MASTER_VARIABLES, ARRAY_COUNT(MASTER_VARIABLES));
    group_address = set_count > 0 || proxy > 0 ? group_address : last_address;
    key = hash_text(key, group_address);
    bool is_in_a_job = set_count > 0 || proxy > 0 || group_address[0] != '\0';
    return name_of(is_in_a_job ? key : (uint64_t)clock_unix_ns() << 22 | (uint64_t)getpid());
}

static socket_name name_for_children_of(int pid)
{
    uint64_t key = (uint64_t)pid;
    hash_variables(&key, NODE_VARIABLES, ARRAY_COUNT(NODE_VARIABLES));
    return name_of(key);
}

static bool has_master(void)
{
    return hash_variables(&(uint64_t){0}, MASTER_VARIABLES, ARRAY_COUNT(MASTER_VARIABLES)) ==
           ARRAY_COUNT(MASTER_VARIABLES);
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
    /* A signal to the job's process group must not end it before it has left that group. */
    sigset_t all;
    sigfillset(&all);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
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

/* UNAVAILABLE if nobody answers there. */
static stepscope_status visit(socket_name name, held_descriptor *link, int memory,
                              control_message *hello, int64_t deadline_ns, stepscope_error *error)
{
    if (!descriptor_hold(link, control_connect(name.text))) {
        return STEPSCOPE_UNAVAILABLE;
    }
    stepscope_status status = greet(link->number, memory, hello, deadline_ns, error);
    if (status != STEPSCOPE_OK) {
        descriptor_release(link);
    } else if (control_get_int(hello, "pid", 0) == getpid()) {
        reader_permit_grant((int)control_get_int(hello, "reader", 0));
    }
    return status;
}

/* False if the name is taken. */
static bool have_agent_listen(const agent_link *link, socket_name name)
{
    static control_message message; /* The caller holds the recorder's lock. */
    held_descriptor listener = {0};
    if (!descriptor_hold(&listener, control_listen(name.text))) {
        return false;
    }
    control_begin(&message, "listen");
    (void)control_send(link->socket.number, &message, listener.number);
    descriptor_release(&listener);
    return true;
}

stepscope_status agent_link_open(agent_link *link, const char *program, const char *group_address,
                                 int memory, control_message *hello, stepscope_error *error)
{
    int64_t deadline_ns = clock_monotonic_ns() + TIMEOUT_SECONDS * NS_PER_SECOND;
    link->is_settled = has_master();
    if (link->is_settled && visit(name_for_children_of(getppid()), &link->socket, memory, hello,
                                  deadline_ns, NULL) == STEPSCOPE_OK) {
        return STEPSCOPE_OK;
    }
    socket_name name = name_for_job("", group_address);
    for (int starts = 0; clock_monotonic_ns() < deadline_ns; clock_sleep_ns(10 * NS_PER_MS)) {
        TRY(start_agent_if_absent(name.text, program, &starts, error));
        stepscope_status status = visit(name, &link->socket, memory, hello, deadline_ns, error);
        if (status == STEPSCOPE_OK && !link->is_settled) {
            have_agent_listen(link, name_for_children_of(getpid()));
        }
        if (status != STEPSCOPE_UNAVAILABLE) {
            return status;
        }
    }
    return error_set(error, STEPSCOPE_TIMED_OUT, "the agent did not answer in %d s",
                     TIMEOUT_SECONDS);
}

bool agent_link_join_group(agent_link *link, const stepscope_group *group, int memory,
                           control_message *hello)
{
    if (link->is_settled) {
        return false;
    }
    link->is_settled = true;
    int64_t deadline_ns = clock_monotonic_ns() + MOVE_TIMEOUT_SECONDS * NS_PER_SECOND;
    held_descriptor other = {0};
    control_add_int(hello, "moves", 1);
    if (group->parent_pid == 0 || visit(name_for_children_of(group->parent_pid), &other, memory,
                                        hello, deadline_ns, NULL) != STEPSCOPE_OK) {
        socket_name name = name_for_job(has_master() ? "" : group->address, group->address);
        if (have_agent_listen(link, name) ||
            visit(name, &other, memory, hello, deadline_ns, NULL) != STEPSCOPE_OK) {
            return false;
        }
    }
    if (control_get(hello, "worker", NULL) == NULL) {
        descriptor_release(&other);
        return false;
    }
    /* This wakes the thread that polls it. */
    shutdown(link->socket.number, SHUT_RDWR);
    descriptor_release(&link->socket);
    link->socket = other;
    return true;
}
