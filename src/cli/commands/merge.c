#include "cli/report_common.h"
#include "loader/shards.h"

static int run(const cli_call *call)
{
    const tool *which = NULL;
    tool_options options;
    if (!report_read_options(call, &which, &options)) {
        return EXIT_USAGE;
    }
    profile capture;
    stepscope_error error;
    int status = EXIT_FAILED;
    if (shards_merge(call->operands, (size_t)call->operand_count, &capture, &error) ==
        STEPSCOPE_OK) {
        report_print_warnings(&capture);
        status = report_print(call, &capture, which, &options);
    } else {
        (void)cli_fail(&error);
    }
    profile_release(&capture);
    return status;
}

static char description[1024];

__attribute__((constructor)) static void describe(void)
{
    report_describe(
        description, sizeof description,
        "Prints what `report` would for the whole profile. The status is 3 if a shard is missing.",
        true);
}

const cli_command merge_command = {
    .name = "merge",
    .group = CLI_READ,
    .summary = "Report on the files that `summarize` wrote",
    .usage = "FOLDER|FILE... [--tool NAME] [OPTIONS]",
    .description = description,
    .example = "stepscope merge summaries\n"
               "stepscope merge summaries --tool pod_viewer --format csv",
    .options = {{"tool", "NAME", "show one tool's tables instead of the summary"},
                {"format", "text|json|csv", "how to print it"},
                HOST_OPTION,
                TABLE_OPTIONS},
    .min_operands = 1,
    .max_operands = CLI_ANY_COUNT,
    .run = run,
};
