#include "agent/job/planned_capture.h"
#include "agent/trigger/settings.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/local_cluster.h"
#include "cli/python_site.h"
#include "cli/run_summary.h"
#include "cli/supervisor.h"
#include "history/folder.h"
#include "ring/kernel_tracer.h"
#include "sampler/sampler.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define AGENT_TIMEOUT_NS (15 * NS_PER_SECOND)

/* Until it is in the bucket, a capture has only a container's disk, which ends with us. */
#define UPLOAD_TIMEOUT_NS (180 * NS_PER_SECOND)

/* As a shell gives them. */
enum { EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127 };

/* Takes `value`. */
static bool set_variable(const char *name, char *value, bool replaces)
{
    bool is_set =
        value != NULL && setenv(name, value, replaces || text_from_environment(name) == NULL) == 0;
    free(value);
    return is_set;
}

/* Only replicas stand in for Vertex AI's. Any other script would save its model elsewhere. */
static bool set_vertex_folders(const char *logdir)
{
    span folder = span_without_end_slashes(span_of(logdir));
    return set_variable("AIP_TENSORBOARD_LOG_DIR", text_format("%.*s/", SPAN_PRINT(folder)),
                        true) &&
           set_variable("AIP_MODEL_DIR", text_format("%.*s/model/", SPAN_PRINT(folder)), false) &&
           set_variable("AIP_CHECKPOINT_DIR", text_format("%.*s/checkpoints/", SPAN_PRINT(folder)),
                        false);
}

/* Replicas get theirs in Vertex AI's variable. */
static bool set_port(const char *name, uint16_t port, const local_cluster *replicas)
{
    return port == 0 ||
           (replicas->replica_count > 0 ? unsetenv(name) == 0
                                        : set_variable(name, text_format("%u", port), true));
}

/* What all replicas share. Inside another launcher, its ranks must keep agreeing on the job's id.
 */
static stepscope_status set_environment(const cli_call *call, const local_cluster *replicas,
                                        cluster *place, stepscope_error *error)
{
    TRY(store_check_path(cli_value(call, "logdir", ""), error));
    bool is_set = !cli_has(call, "logdir") ||
                  setenv("STEPSCOPE_LOGDIR", cli_value(call, "logdir", ""), true) == 0;
    TRY(cluster_read((const char *const *)environ, place, error));
    /* Whole, so that it holds if the script changes its folder. */
    bool is_named = text_from_environment("STEPSCOPE_LOGDIR") != NULL;
    is_set = is_set &&
             setenv(is_named ? "STEPSCOPE_LOGDIR" : "STEPSCOPE_DEFAULT_LOGDIR", place->logdir,
                    true) == 0 &&
             (replicas->replica_count == 0 || set_vertex_folders(place->logdir));
    if (strcmp(place->launcher, "none") == 0) {
        char *id = text_format("run-%d-%" PRId64, getpid(), clock_unix_ns() / NS_PER_SECOND);
        is_set &= set_variable("STEPSCOPE_JOB_ID", id, false);
    }
    is_set = is_set && set_variable(RUN_LAUNCH_VARIABLE,
                                    text_format("%" PRId64 "-%d", clock_unix_ns(), getpid()), true);
    is_set = is_set && set_port("STEPSCOPE_HTTP_PORT", replicas->http_port, replicas) &&
             set_port("STEPSCOPE_PROFILER_PORT", replicas->profiler_port, replicas);
    is_set =
        is_set && (!cli_has(call, "gpu-kernels") || setenv(KERNEL_TRACER_VARIABLE, "1", true) == 0);
    /* See record/reader_permit.h. */
    is_set = is_set && (sampler_rate(NULL) == 0 ||
                        set_variable("STEPSCOPE_RUN_PID", text_format("%d", getpid()), true));
    if (!is_set) {
        return error_no_memory(error);
    }
    stepscope_status status = python_site_expose(error);
    if (status == STEPSCOPE_NOT_FOUND && strstr(call->operands[0], "python") != NULL) {
        log_line("%s", error->message);
    }
    return status == STEPSCOPE_NOT_FOUND ? STEPSCOPE_OK : status;
}

static bool read_options(const cli_call *call, local_cluster *replicas)
{
    int64_t count = 0;
    int64_t http_port = 0;
    int64_t profiler_port = 0;
    if (!cli_int(call, "replicas", 1, LOCAL_MAX_REPLICAS, &count) ||
        !cli_int(call, "port", 1, UINT16_MAX, &http_port) ||
        !cli_int(call, "profiler-port", 1, UINT16_MAX, &profiler_port)) {
        return false;
    }
    *replicas = (local_cluster){(int)count, (uint16_t)profiler_port, (uint16_t)http_port};
    const char *steps = cli_value(call, "capture-steps", NULL);
    if (steps != NULL && !(planned_steps_parse(steps, &(int64_t){0}, &(int64_t){0}) &&
                           setenv(PLANNED_STEPS_VARIABLE, steps, true) == 0)) {
        cli_usage_error(call, "--capture-steps takes a range such as 20:30, not \"%s\"", steps);
        return false;
    }
    buffer problems = {0};
    if (cli_has(call, "triggers") &&
        setenv("STEPSCOPE_TRIGGERS", cli_value(call, "triggers", ""), true) == 0) {
        trigger_settings_read(&(trigger_settings){0}, &problems);
    }
    bool is_sound = problems.size == 0;
    if (!is_sound) {
        cli_usage_error(call, "%s", buffer_text(&problems));
    }
    buffer_release(&problems);
    return is_sound;
}

static stepscope_status start_replicas(const cli_call *call, local_cluster *replicas,
                                       supervisor *parent, stepscope_error *error)
{
    if (replicas->replica_count == 0) {
        return supervisor_start(parent, call->operands, error);
    }
    TRY(local_cluster_choose_ports(replicas, error));
    for (int replica = 0; replica < replicas->replica_count; replica++) {
        TRY(local_cluster_enter(replicas, replica, error));
        TRY(supervisor_start(parent, call->operands, error));
    }
    return STEPSCOPE_OK;
}

static int run(const cli_call *call)
{
    local_cluster replicas;
    if (!read_options(call, &replicas)) {
        return EXIT_USAGE;
    }
    cluster place = {0};
    stepscope_error error;
    if (set_environment(call, &replicas, &place, &error) != STEPSCOPE_OK) {
        cluster_release(&place);
        return cli_fail(&error);
    }
    supervisor parent;
    supervisor_init(&parent);
    stepscope_status status = start_replicas(call, &replicas, &parent, &error);
    if (status != STEPSCOPE_OK) {
        cli_fail(&error);
        supervisor_signal(&parent, SIGINT);
        parent.exit_status = status == STEPSCOPE_NOT_FOUND ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    } else if (isatty(STDERR_FILENO) && !cli_has(call, "quiet")) {
        log_line("for a profile, run `stepscope capture` in another terminal; it goes to %s",
                 place.logdir);
    }
    int64_t timeout_ns = store_is_remote(place.logdir) ? UPLOAD_TIMEOUT_NS : AGENT_TIMEOUT_NS;
    int exit_status = supervisor_wait(&parent, call->operands, timeout_ns);
    if (status == STEPSCOPE_OK && !cli_has(call, "quiet")) {
        run_summary_print(place.logdir);
    }
    cluster_release(&place);
    return exit_status;
}

const cli_command run_command = {
    .name = "run",
    .group = CLI_RECORD,
    .summary = "Run a training job, keep its history, and say where its time went",
    .usage = "[OPTIONS] -- COMMAND...",
    .description =
        "A TensorFlow, JAX or PyTorch script needs no change. With --replicas, each copy gets\n"
        "Vertex AI's environment and a loopback address of its own. The job hears each signal\n"
        "once, and the exit status is the command's, or that of the first replica to fail.",
    .example = "stepscope run -- python train.py\n"
               "stepscope run --capture-steps 20:30 -- python train.py\n"
               "stepscope run --replicas 2 --port 6010 --logdir logs -- build/examples/mnist",
    .options =
        {{"logdir", "DIR",
          "Where the history and captures go, local, gs:// or s3:// (default: ./logs)"},
         {"port", "PORT", "The chief's HTTP port, on 127.0.0.1 (default: any free one)"},
         {"profiler-port", "PORT", "Each worker's gRPC port (default: any free one)"},
         {"replicas", "N", "Start N copies as one job"},
         {"triggers", "LIST", "What is saved unasked: none, or of slow_step,hang,death,slowdown"},
         {"capture-steps", "FIRST:LAST", "Capture these steps with their ops, both ends included"},
         {"gpu-kernels", NULL, "Always record the GPU's kernels; slows a job of many small ones"},
         {"quiet", NULL, "Print no summary at the end"}},
    .min_operands = 1,
    .max_operands = CLI_ANY_COUNT,
    .runs_a_program = true,
    .run = run,
};
