#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/client.h"
#include "capture/result.h"
#include "cli/capture_progress.h"
#include "cli/command.h"

#include <inttypes.h>
#include <signal.h>

static atomic_bool is_interrupted;

static void on_interrupt(int number)
{
    (void)number;
    is_interrupted = true;
}

static bool read_ms(const cli_call *call, const char *name, int64_t least_ms, int64_t most_ms,
                    int64_t *out_ms)
{
    int64_t duration_ns = *out_ms * NS_PER_MS;
    if (!cli_duration_ns(call, name, &duration_ns)) {
        return false;
    }
    *out_ms = duration_ns / NS_PER_MS;
    if (cli_has(call, name) && (*out_ms < least_ms || *out_ms > most_ms)) {
        cli_usage_error(
            call, "--%s must be from %" PRId64 " ms to the limit of %" PRId64 " minutes, not %s",
            name, least_ms, most_ms / 60000, cli_value(call, name, ""));
        return false;
    }
    return true;
}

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
    out->duration_ms = cli_has(call, "steps") ? CAPTURE_MAX_DURATION_MS : 2000;
    out->record_shapes = cli_has(call, "record-shapes");
    out->profile_memory = cli_has(call, "profile-memory");
    out->with_stack = cli_has(call, "with-stack");
    return read_ms(call, "duration", 1, CAPTURE_MAX_DURATION_MS, &out->duration_ms) &&
           read_ms(call, "delay", 0, CAPTURE_MAX_DURATION_MS, &out->delay_ms) &&
           read_ms(call, "last", 1, CAPTURE_MAX_LAST_MS, &out->last_ms) &&
           cli_int(call, "steps", 1, CAPTURE_MAX_STEPS, &out->steps) &&
           cli_int(call, "trace-budget-mb", 1, CAPTURE_MAX_TRACE_BUDGET_MB,
                   &out->trace_budget_mb) &&
           cli_int(call, "retries", 0, 100, &out->retries) &&
           cli_int(call, "host-tracer-level", 0, 3, &out->host_tracer_level) &&
           cli_int(call, "device-tracer-level", 0, 3, &out->device_tracer_level) &&
           cli_int(call, "python-tracer-level", 0, 1, &out->python_tracer_level);
}

static void describe_data(buffer *out, const worker_report *worker, const capture_request *request)
{
    if (!worker->has_counts) {
        buffer_append_text(out, "from the framework's own server");
        return;
    }
    buffer_printf(out, "%" PRId64 " step%s in %.1f s", worker->steps, worker->steps == 1 ? "" : "s",
                  (double)worker->window_ms / 1000);
    if (request->last_ms > 0) {
        buffer_printf(out, "; the history reached back %.1f s", (double)worker->window_ms / 1000);
    }
    if (worker->detail_ms + 1 < worker->window_ms) {
        buffer_printf(out, ", with every scope for the last %.1f s",
                      (double)worker->detail_ms / 1000);
    }
    if (worker->lost_events > 0) {
        buffer_printf(out, "; %" PRId64 " events were lost (raise STEPSCOPE_RING_BYTES)",
                      worker->lost_events);
    }
}

static void describe(buffer *out, const char *path, const capture_result *result)
{
    buffer_append_text(out, "Saved ");
    text_append_printable(out, span_of(path));
    buffer_append_char(out, '\n');
    int width = 0;
    for (size_t i = 0; i < result->workers.count; i++) {
        width = MAX_OF(width, (int)strlen(result->workers.items[i].name));
    }
    for (size_t i = 0; i < result->workers.count; i++) {
        const worker_report *worker = &result->workers.items[i];
        buffer line = {0};
        buffer_printf(&line, "  %-*s  %s  ", width, worker->name,
                      worker->status == WORKER_OK && worker->has_lost_ops
                          ? "ops lost"
                          : worker_status_name(worker->status));
        if (worker->status == WORKER_OK) {
            describe_data(&line, worker, &result->request);
        }
        buffer_printf(&line, "%s%s",
                      worker->status == WORKER_OK && worker->message[0] != '\0' ? "; " : "",
                      worker->message);
        text_append_printable(out, buffer_span(&line));
        buffer_append_char(out, '\n');
        buffer_release(&line);
    }
}

/* Returns the exit status. */
static int warn_of_faults(const json_t *reply, const capture_result *result)
{
    const char *failure = json_member_text(reply, "error");
    int status = failure[0] != '\0' ? EXIT_FAILED : EXIT_DONE;
    for (size_t i = 0; i < result->workers.count; i++) {
        const worker_report *worker = &result->workers.items[i];
        if (worker->status > WORKER_EMPTY ||
            (worker->status == WORKER_EMPTY && status == EXIT_FAILED)) {
            log_line("%s%s%s: %s: %s", worker->name, worker->address.text[0] != '\0' ? " at " : "",
                     worker->address.text, worker_status_name(worker->status), worker->message);
            status = status == EXIT_DONE ? EXIT_PARTIAL : status;
        }
    }
    if (status == EXIT_FAILED) {
        log_line("nothing was saved: %s", span_starts_with(span_of(failure), "no worker gave data")
                                              ? "no worker gave data"
                                              : failure);
    }
    const json_t *upload = json_object_get(reply, "upload");
    span upload_status = span_of(json_member_text(upload, "status"));
    if (span_is(upload_status, "failed")) {
        log_line("the capture is kept on local disk, but its upload failed: %s",
                 json_member_text(upload, "message"));
        return EXIT_PARTIAL;
    }
    if (upload_status.size > 0) {
        log_line("upload: %.*s", SPAN_PRINT(upload_status));
    }
    return status;
}

static int show(const cli_call *call, const capture_request *request, const buffer *reply_text)
{
    json_t *reply = json_from_span(buffer_span(reply_text));
    capture_result result = {.request = *request};
    buffer out = {0};
    out.failed = reply == NULL || capture_result_read(reply, &result, NULL) != STEPSCOPE_OK;
    int status = warn_of_faults(reply, &result);
    if (cli_wants_json(call)) {
        json_append_to(&out, reply);
        buffer_append_char(&out, '\n');
    } else if (status != EXIT_FAILED) {
        describe(&out, json_member_text(reply, "path"), &result);
    }
    capture_result_release(&result);
    json_decref(reply);
    return cli_print(&out, status);
}

static int run(const cli_call *call)
{
    capture_request request;
    if (!read_request(call, &request)) {
        return EXIT_USAGE;
    }
    capture_target target;
    stepscope_error error;
    stepscope_status status = capture_target_resolve(call->operands[0], &target, &error);
    if (status != STEPSCOPE_OK) {
        capture_target_release(&target);
        return status == STEPSCOPE_BAD_ARGUMENT ? cli_usage_error(call, "%s", error.message)
                                                : cli_fail(&error);
    }
    /* A second Ctrl-C ends the command at once. */
    struct sigaction once = {.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    signal(SIGXFSZ, SIG_IGN);
    capture_progress progress = {.request = &request, .is_stopping = &is_interrupted};
    capture_progress_begin(&progress);
    buffer reply = {0};
    status = client_capture(&target, &request, cli_value(call, "logdir", NULL), &is_interrupted,
                            &reply, &error);
    capture_progress_end(&progress);
    int exit_status = status == STEPSCOPE_OK ? show(call, &request, &reply) : cli_fail(&error);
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
                {"workers", "NAMES", "Only these, such as worker0,worker3"},
                {"host-tracer-level", "N",
                 "0 off, 1 markers, 2 costly ops (default), 3 everything"},
                {"device-tracer-level", "N", "0 off, 1 on (default)"},
                {"python-tracer-level", "N", "0 off (default), 1 every Python call"},
                {"record-shapes", NULL, "PyTorch: record the shapes of inputs"},
                {"profile-memory", NULL, "PyTorch: record allocations"},
                {"with-stack", NULL, "PyTorch: record Python stacks"},
                {"trace-budget-mb", "N", "Memory for each trainer's ops (default: 300)"},
                {"retries", "N", "Try again, if nothing ran"},
                {"format", "text|json", "How to print the result"}},
    .max_operands = 1,
    .run = run,
};
