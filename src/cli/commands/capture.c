#include "base/text.h"
#include "capture/client.h"
#include "cli/capture_outcome.h"
#include "cli/capture_progress.h"

static bool read_request(const cli_call *call, capture_request *out)
{
    *out = capture_request_defaults();
    if (cli_has(call, "duration") + cli_has(call, "steps") + cli_has(call, "last") > 1) {
        cli_usage_error(call, "give only one of --duration, --steps and --last");
        return false;
    }
    span workers = span_of(cli_value(call, "workers", ""));
    if (workers.size >= sizeof out->workers) {
        cli_usage_error(call, "--workers is over the limit of %zu bytes", sizeof out->workers - 1);
        return false;
    }
    text_copy(out->workers, sizeof out->workers, workers);
    span name = span_of(cli_value(call, "name", ""));
    if (name.size >= sizeof out->name) {
        cli_usage_error(call, "--name is over the limit of %zu bytes", sizeof out->name - 1);
        return false;
    }
    text_copy(out->name, sizeof out->name, name);
    out->duration_ms = cli_has(call, "steps") ? CAPTURE_MAX_DURATION_MS : 2000;
    out->record_shapes = cli_has(call, "record-shapes");
    out->profile_memory = cli_has(call, "profile-memory");
    out->with_stack = cli_has(call, "with-stack");
    return cli_ms(call, "duration", 1, CAPTURE_MAX_DURATION_MS, &out->duration_ms) &&
           cli_ms(call, "delay", 0, CAPTURE_MAX_DURATION_MS, &out->delay_ms) &&
           cli_ms(call, "last", 1, CAPTURE_MAX_LAST_MS, &out->last_ms) &&
           cli_int(call, "steps", 1, CAPTURE_MAX_STEPS, &out->steps) &&
           cli_int(call, "trace-budget-mb", 1, CAPTURE_MAX_TRACE_BUDGET_MB,
                   &out->trace_budget_mb) &&
           cli_int(call, "retries", 0, 100, &out->retries) &&
           cli_int(call, "host-tracer-level", 0, 3, &out->host_tracer_level) &&
           cli_int(call, "device-tracer-level", 0, 3, &out->device_tracer_level) &&
           cli_int(call, "python-tracer-level", 0, 1, &out->python_tracer_level);
}

static int run(const cli_call *call)
{
    capture_request request;
    stepscope_error error;
    if (!read_request(call, &request)) {
        return EXIT_USAGE;
    }
    span advanced = span_of(cli_value(call, "advanced-configuration", ""));
    if (advanced_options_set(&request.advanced, advanced, &error) != STEPSCOPE_OK) {
        return cli_usage_error(call, "%s", error.message);
    }
    capture_target target;
    stepscope_status status = capture_target_resolve(call->operands[0], &target, &error);
    if (status != STEPSCOPE_OK) {
        capture_target_release(&target);
        return status == STEPSCOPE_BAD_ARGUMENT ? cli_usage_error(call, "%s", error.message)
                                                : cli_fail(&error);
    }
    const atomic_bool *is_interrupted = capture_watch_interrupts();
    capture_progress progress = {.request = &request, .is_stopping = is_interrupted};
    capture_progress_begin(&progress);
    buffer reply = {0};
    status = client_capture(&target, &request, cli_value(call, "logdir", NULL), is_interrupted,
                            &reply, &error);
    capture_progress_end(&progress);
    int exit_status =
        status == STEPSCOPE_OK ? capture_show_outcome(call, &request, &reply) : cli_fail(&error);
    buffer_release(&reply);
    capture_target_release(&target);
    return exit_status;
}

const cli_command capture_command = {
    .name = "capture",
    .group = CLI_RECORD,
    .summary = "Profile every worker of a running job",
    .usage = "[TARGET] [--duration TIME | --steps N | --last TIME] [OPTIONS]",
    .description =
        "TARGET is a chief, http://host:port, or workers, host:port,host:port; those may also be\n"
        "TensorFlow's or JAX's own profiler servers. With none, it is the job on this machine.\n"
        "Ctrl-C stops early and keeps the data. The exit status is 3 if a worker is missing.",
    .example = "stepscope capture\n"
               "stepscope capture --last 30s\n"
               "stepscope capture http://trainer-0:6010 --steps 10 --logdir logs",
    .options = {{"duration", "TIME", "Record for this long (default: 2s)"},
                {"steps", "N", "Record N whole steps on every worker"},
                {"last", "TIME", "Save what has just happened"},
                {"delay", "TIME", "Wait before recording"},
                {"logdir", "DIR", "Fetch the capture to here, instead of the job's logdir"},
                {"name", "TEXT", "What ls and the dashboard call this capture"},
                {"workers", "NAMES", "Only these, such as worker0,worker3"},
                {"host-tracer-level", "N",
                 "0 off, 1 markers, 2 costly ops (default), 3 everything"},
                {"device-tracer-level", "N", "0 off, 1 on (default)"},
                {"python-tracer-level", "N", "0 off (default), 1 every Python call"},
                {"record-shapes", NULL, "PyTorch: record the shapes of inputs"},
                {"profile-memory", NULL, "PyTorch: record allocations"},
                {"with-stack", NULL, "PyTorch: record Python stacks"},
                {"advanced-configuration", "JSON", "JAX: further options for XLA's profiler"},
                {"trace-budget-mb", "N", "Memory for each trainer's ops (default: 300)"},
                {"retries", "N", "Try again, if nothing ran"},
                {"format", "text|json", "How to print the result"}},
    .max_operands = 1,
    .run = run,
};
