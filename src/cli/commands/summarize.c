#include "base/text.h"
#include "cli/report_common.h"
#include "loader/shards.h"

/* Innermost first: mpirun may run inside a Slurm allocation, and srun inside an array's task. */
static const struct {
    const char *index;
    const char *count;
    const char *first; /* The lowest index, if not 0. */
} LAUNCHERS[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_COUNT", "SLURM_ARRAY_TASK_MIN"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
    {"JOB_COMPLETION_INDEX", "JOB_COMPLETIONS"},
};

typedef struct shard {
    int64_t index;
    int64_t count; /* 0 if unknown. */
} shard;

static int64_t number_in(const char *variable, int64_t fallback)
{
    int64_t value = 0;
    bool found = variable != NULL && text_to_int(span_of(text_from_environment(variable)), &value);
    return found && value >= 0 && value <= INT32_MAX ? value : fallback;
}

/* A launcher that started several tasks beats one that started a single task around them. */
static shard shard_from_launcher(void)
{
    shard found = {0, 1};
    for (size_t i = 0; i < ARRAY_COUNT(LAUNCHERS); i++) {
        int64_t index = number_in(LAUNCHERS[i].index, -1);
        int64_t count = number_in(LAUNCHERS[i].count, 0);
        if (index >= 0 && count > 1) {
            return (shard){index - number_in(LAUNCHERS[i].first, 0), count};
        }
        /* Kubernetes gives the index alone. */
        found =
            index >= 0 && count == 0 && i + 1 == ARRAY_COUNT(LAUNCHERS) ? (shard){index, 0} : found;
    }
    return found;
}

static bool read_shard(const cli_call *call, loader_options *options)
{
    const char *given = cli_value(call, "shard", NULL);
    shard chosen = shard_from_launcher();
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
    if (!read_shard(call, &options)) {
        return EXIT_USAGE;
    }
    profile part;
    buffer path = {0};
    buffer out = {0};
    stepscope_error error;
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
    .options = {{"output", "FOLDER", "where to write it, local or gs:// (summaries)", 'o'},
                {"shard", "INDEX/COUNT", "counting from 0; \"auto\" takes the launcher's index"}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
