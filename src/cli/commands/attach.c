#include "agent/attach.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/capture_outcome.h"
#include "cli/capture_progress.h"
#include "sampler/sampler.h"
#include "store/store.h"

#include <stdlib.h>

/* More than a job that is left on gets, since the steps must show in the samples. */
#define DEFAULT_RATE "500"

static int run(const cli_call *call)
{
    int64_t pid = 0;
    int64_t rate = 0;
    capture_request request = capture_request_defaults();
    request.duration_ms = 10000;
    if (!text_to_int(span_of(call->operands[0]), &pid) || pid <= 0 || pid > INT32_MAX) {
        return cli_usage_error(call, "'%s' is not a process id", call->operands[0]);
    }
    if (!cli_ms(call, "duration", 1, CAPTURE_MAX_DURATION_MS, &request.duration_ms) ||
        !cli_int(call, "rate", 1, SAMPLER_MAX_HZ, &rate)) {
        return EXIT_USAGE;
    }
    stepscope_error error;
    if (store_check_path(cli_value(call, "logdir", ""), &error) != STEPSCOPE_OK) {
        return cli_fail(&error);
    }
    if (setenv("STEPSCOPE_SAMPLE_HZ", cli_value(call, "rate", DEFAULT_RATE), true) != 0) {
        (void)error_no_memory(&error);
        return cli_fail(&error);
    }
    attach_plan plan = {(int)pid, request.duration_ms, cli_value(call, "logdir", NULL),
                        capture_watch_interrupts()};
    capture_progress progress = {.request = &request, .is_stopping = plan.should_stop};
    buffer reply = {0};
    stepscope_status status = attach_check(plan.pid, &error);
    if (status == STEPSCOPE_OK) {
        capture_progress_begin(&progress);
        status = attach_capture(&plan, &reply, &error);
        capture_progress_end(&progress);
    }
    int exit_status =
        status == STEPSCOPE_OK ? capture_show_outcome(call, &request, &reply) : cli_fail(&error);
    buffer_release(&reply);
    return exit_status;
}

const cli_command attach_command = {
    .name = "attach",
    .group = CLI_RECORD,
    .summary = "Profile a Python job that was started without stepscope",
    .usage = "PID [--duration TIME] [--logdir DIR] [OPTIONS]",
    .description =
        "It samples the stacks of the process and its children from outside, without pausing\n"
        "them, and takes the host's counters. `report` then finds the steps where the stacks show\n"
        "them. It needs a debugger's rights. Ctrl-C stops early and keeps the data.",
    .example = "stepscope attach 4121\n"
               "stepscope attach 4121 --duration 30s --logdir logs",
    .options = {{"duration", "TIME", "Record for this long (default: 10s)"},
                {"logdir", "DIR",
                 "Where the capture goes, local, gs:// or s3:// (default: ./logs)"},
                {"rate", "HZ", "Samples a second (default: " DEFAULT_RATE ")"},
                {"format", "text|json", "How to print the result"}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
