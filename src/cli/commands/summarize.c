#include "base/text.h"
#include "cli/report_common.h"
#include "cluster/cluster.h"
#include "loader/shards.h"

#include <unistd.h>

static bool read_shard(const cli_call *call, loader_options *options)
{
    cluster_task chosen = cluster_read_task((const char *const *)environ);
    const char *given = cli_value(call, "shard", NULL);
    span count = span_of(given);
    span index = span_take_until(&count, '/');
    if (given != NULL && !(text_to_int(count, &chosen.count) &&
                           (span_is(index, "auto") || text_to_int(index, &chosen.index)))) {
        (void)cli_usage_error(call, "--shard takes INDEX/COUNT, such as 0/4 or auto/4, not \"%s\"",
                              given);
        return false;
    }
    if (given == NULL && chosen.count == 0) {
        (void)cli_usage_error(
            call,
            "Kubernetes does not say how many completions the job has; pass --shard auto/COUNT");
        return false;
    }
    if (chosen.index < 0 || chosen.index >= chosen.count || chosen.count > MAX_SHARDS) {
        (void)cli_usage_error(
            call,
            "there is no shard %lld/%lld: they count from 0 to COUNT - 1, and COUNT is at most %d",
            (long long)chosen.index, (long long)chosen.count, MAX_SHARDS);
        return false;
    }
    options->shard_index = (size_t)chosen.index;
    options->shard_count = (size_t)chosen.count;
    return true;
}

static int run(const cli_call *call)
{
    /* The summary is the result, so a copy in the cache would only fill a shared home folder. */
    loader_options options = {.without_cache = true};
    stepscope_error error;
    if (!read_shard(call, &options)) {
        return EXIT_USAGE;
    }
    profile part;
    buffer path = {0};
    buffer out = {0};
    int status = EXIT_FAILED;
    if (shard_write(call->operands[0], &options, cli_value(call, "output", "summaries"), &part,
                    &path, &error) == STEPSCOPE_OK) {
        report_print_warnings(&part);
        text_append_printable(&out, buffer_span(&path));
        buffer_append_char(&out, '\n');
        status = cli_print(&out, part.is_partial ? EXIT_PARTIAL : EXIT_DONE);
    } else {
        (void)cli_fail(&error);
    }
    buffer_release(&path);
    profile_release(&part);
    return status;
}

const cli_command summarize_command = {
    .name = "summarize",
    .group = CLI_READ,
    .summary = "Reduce some of a profile's hosts to a small file, for `merge`",
    .usage = "PATH [-o FOLDER] [--shard INDEX/COUNT]",
    .description =
        "Without --shard, the shard comes from Slurm, Open MPI or a Kubernetes indexed job, and\n"
        "otherwise is all hosts. A shard that failed can be run again by itself.",
    .example = "srun -n 16 stepscope summarize logs -o summaries\n"
               "stepscope summarize logs -o summaries --shard 3/16",
    .options = {{"output", "FOLDER", "where to write it, local, gs:// or s3:// (summaries)", 'o'},
                {"shard", "INDEX/COUNT", "counting from 0; \"auto\" takes the launcher's index"}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
