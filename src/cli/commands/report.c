#include "base/log.h"
#include "cli/report_common.h"
#include "server/html_report.h"

static int print_html(const cli_call *call, const profile *capture, const tool *which,
                      const tool_options *options)
{
    buffer out = {0};
    stepscope_error error;
    const char *first = which != NULL ? which->name : cli_value(call, "tool", NULL);
    stepscope_status status = html_report_write(capture, first, options, &out, &error);
    if (profile_check_files(capture, &error) != STEPSCOPE_OK || status != STEPSCOPE_OK) {
        buffer_release(&out);
        return report_fail(call, &error);
    }
    return cli_print(&out, capture->is_partial ? EXIT_PARTIAL : EXIT_DONE);
}

static int run(const cli_call *call)
{
    const tool *which = NULL;
    tool_options options;
    if (!report_read_options(call, &which, &options)) {
        return EXIT_USAGE;
    }
    bool as_html = strcmp(cli_value(call, "format", ""), "html") == 0;
    /* A verdict needs every host. */
    bool has_verdict = which == NULL || as_html || which == tool_named("verdict");
    loader_options wanted = {.with_events = as_html || options.steps.is_set ||
                                            (which != NULL && which->reads_events),
                             .host = has_verdict ? NULL : options.host};
    profile capture;
    bool is_run = false;
    int status = EXIT_FAILED;
    bool is_loaded = report_load_any(call, call->operands[0], wanted, &capture, &is_run);
    options.steps.is_set &= !is_run;
    if (is_loaded && is_run && (as_html || (which != NULL && which->reads_events))) {
        log_line("%s needs a capture, and %s has only a run's history; `stepscope run "
                 "--capture-steps` takes one",
                 as_html ? "--format html" : which->name, call->operands[0]);
    } else if (is_loaded) {
        status = (as_html ? print_html : report_print)(call, &capture, which, &options);
    }
    profile_release(&capture);
    return status;
}

static char description[1024];

__attribute__((constructor)) static void describe(void)
{
    report_describe(
        description, sizeof description,
        "PATH is a file, a capture's folder or any folder above one, local, gs:// or s3://. Of "
        "several "
        "captures the newest is taken, and without any, the newest run's history. The status is 3 "
        "if a worker or part of a file is missing.",
        false);
}

const cli_command report_command = {
    .name = "report",
    .group = CLI_READ,
    .summary = "Say where a profile's step time goes, and why",
    .usage = "PATH [--tool NAME] [OPTIONS]",
    .description = description,
    .example = "stepscope report logs\n"
               "stepscope report logs --tool op_stats --host worker1 --steps 10:20 --format csv",
    .options = {{"tool", "NAME", "show one tool's tables; html opens at it, or at timeline"},
                {"format", "text|json|csv|html",
                 "how to print it; html is the dashboard in one file"},
                HOST_OPTION,
                STEPS_OPTION,
                TABLE_OPTIONS,
                {"program", "NAME", "the XLA program for memory_viewer and graph"},
                {"peak-tflops", "N",
                 "the device's peak arithmetic rate, for op_profile's roofline"},
                {"peak-gbps", "N", "its peak memory bandwidth, in GB/s"},
                NO_CACHE_OPTION},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
