#include "formats/export/export.h"
#include "base/log.h"
#include "cli/report_common.h"
#include "store/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef stepscope_status exporter(const export_job *job, stepscope_error *error);

typedef struct export_window {
    int64_t from_ns;
    int64_t until_ns;
} export_window;

static export_host narrow(const profile_host *one, step_range steps, export_window window)
{
    time_window of_steps = window_of_steps(&one->summary, steps);
    int64_t limit_ns = 2 * TIME_LIMIT_PS / PS_PER_NS;
    return (export_host){
        one->name, one->trace, one->shift_ps,
        MAX_OF(of_steps.begin_ps, MIN_OF(window.from_ns, limit_ns) * PS_PER_NS - one->shift_ps),
        MIN_OF(of_steps.end_ps, MIN_OF(window.until_ns, limit_ns) * PS_PER_NS - one->shift_ps)};
}

static stepscope_status write_checked(exporter *write_all, const export_job *job,
                                      stepscope_error *error)
{
    stepscope_status status = write_all(job, error);
    for (size_t i = 0; i < job->host_count; i++) {
        TRY(host_check_files(job->hosts[i].trace, error));
    }
    return status;
}

static stepscope_status write_to(const char *path, exporter *write_all, export_job job,
                                 stepscope_error *error)
{
    TRY(store_check_path(path, error));
    struct stat facts;
    bool is_stdout = strcmp(path, "-") == 0;
    if (is_stdout || (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))) {
        if (write_all == export_xspace) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "%s: an XSpace can only be written to a regular file", path);
        }
        job.descriptor = is_stdout ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CLOEXEC);
        stepscope_status status = job.descriptor < 0 ? error_from_errno(error, "%s", path)
                                                     : write_checked(write_all, &job, error);
        if (job.descriptor >= 0) {
            close(job.descriptor);
        }
        return status;
    }
    pending_file file = {0};
    stepscope_status status = pending_file_open(&file, path, error);
    if (status == STEPSCOPE_OK) {
        job.descriptor = file.descriptor;
        status = write_checked(write_all, &job, error);
        status = status == STEPSCOPE_OK ? pending_file_commit(&file, FILE_REPLACE_EXISTING, error)
                                        : error_prefix(error, status, "%s", path);
    }
    pending_file_release(&file);
    if (status == STEPSCOPE_OK && write_all == export_xspace && stat(path, &facts) == 0 &&
        facts.st_size > INT32_MAX) {
        log_line("warning: XProf cannot open a file of over 2 GiB; export a window with --steps or "
                 "--from and --until");
    }
    return status;
}

static bool would_replace_source(const profile *capture, const char *path)
{
    struct stat from;
    struct stat to;
    return stat(capture->path, &from) == 0 && stat(path, &to) == 0 && from.st_dev == to.st_dev &&
           from.st_ino == to.st_ino && S_ISREG(to.st_mode);
}

static stepscope_status export_profile(const cli_call *call, const profile *capture,
                                       const tool_options *options, export_window window,
                                       stepscope_error *error)
{
    const char *path = cli_value(call, "output", NULL);
    tool_input checked;
    stepscope_status status = tool_input_make(&checked, capture, options, error);
    tool_input_release(&checked);
    TRY(status);
    if (capture->hosts.count == 0) {
        return error_set(error, STEPSCOPE_NOT_FOUND,
                         "%s has only tools' results, and no events to export", capture->path);
    }
    if (would_replace_source(capture, path)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "%s is the profile itself; write to another file", path);
    }
    export_host *hosts = calloc(capture->hosts.count, sizeof *hosts);
    if (hosts == NULL) {
        return error_no_memory(error);
    }
    export_job job = {hosts, capture->hosts.count};
    for (size_t i = 0; i < capture->hosts.count; i++) {
        const profile_host *one = &capture->hosts.items[i];
        hosts[i] = narrow(one, options->steps, window);
        __int128 origin_ns = (__int128)one->summary.facts.origin_unix_ns - one->clock_offset_ns -
                             one->shift_ps / PS_PER_NS;
        if (capture->clocks_agree && job.origin_unix_ns == 0 &&
            one->summary.facts.event_count > 0 && origin_ns > 0 && origin_ns < INT64_MAX) {
            job.origin_unix_ns = (int64_t)origin_ns;
        }
        __int128 ops_end_ns =
            (__int128)one->trace->tracer_ends.first_unix_ns - one->clock_offset_ns;
        if (one->trace->tracer_ends.first_unix_ns != 0 && ops_end_ns > 0 &&
            ops_end_ns < INT64_MAX) {
            job.ops_end_unix_ns = (int64_t)ops_end_ns;
        }
    }
    bool to_chrome = strcmp(cli_value(call, "to", ""), "chrome") == 0;
    if (!to_chrome && job.host_count > 1) {
        log_line(
            "XProf takes a file for one host; to keep the %zu hosts apart, export each with --host",
            job.host_count);
    }
    status = write_to(path, to_chrome ? export_chrome : export_xspace, job, error);
    free(hosts);
    return status;
}

static int run(const cli_call *call)
{
    const tool *unused = NULL;
    tool_options options;
    export_window window = {0, INT64_MAX};
    if (!report_read_options(call, &unused, &options) ||
        !cli_duration_ns(call, "from", &window.from_ns) ||
        !cli_duration_ns(call, "until", &window.until_ns)) {
        return EXIT_USAGE;
    }
    if (!cli_has(call, "to") || !cli_has(call, "output")) {
        return cli_usage_error(call, "say what to write with --to, and where with -o");
    }
    if (window.from_ns >= window.until_ns) {
        return cli_usage_error(call, "--from must be before --until");
    }
    profile capture;
    stepscope_error error;
    int status = EXIT_FAILED;
    if (report_load(call, call->operands[0],
                    (loader_options){.with_events = true, .host = options.host}, &capture)) {
        status = export_profile(call, &capture, &options, window, &error) != STEPSCOPE_OK
                     ? report_fail(call, &error)
                 : capture.is_partial ? EXIT_PARTIAL
                                      : EXIT_DONE;
    }
    profile_release(&capture);
    return status;
}

const cli_command export_command = {
    .name = "export",
    .group = CLI_READ,
    .summary = "Convert a profile for Perfetto or XProf",
    .usage = "PATH --to chrome|xplane -o FILE [OPTIONS]",
    .description =
        "A Chrome trace has all hosts on one clock. A window keeps every event that overlaps it.",
    .example = "stepscope export logs --to chrome -o trace.json --steps 10:12\n"
               "stepscope export torch_logs --to xplane --host worker0 -o worker0.xplane.pb",
    .options = {{"to", "chrome|xplane", "the format"},
                {"output", "FILE", "where to write it; - is stdout", 'o'},
                HOST_OPTION,
                STEPS_OPTION,
                {"from", "TIME", "the window's start, from the first event, as 1.5s"},
                {"until", "TIME", "the window's end"},
                NO_CACHE_OPTION},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
