/* Looks at what a job started from this shell would meet. It contacts nothing. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor_gpus.h"
#include "cli/doctor_stacks.h"
#include "cli/python_site.h"
#include "cluster/cluster.h"
#include "cluster/unjoined.h"
#include "sampler/sampler.h"
#include "wire/json_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOW_SPACE_MB = 200, MAX_PROBE_BYTES = 1 << 20 };

typedef struct checkup {
    buffer out;
    json_writer json; /* Its `out` is NULL for text. */
    int problems;
} checkup;

/* `level` is "ok", "warning" or "problem". */
static void add_finding(checkup *report, span level, span topic, span finding, span remedy)
{
    report->problems += span_is(level, "problem");
    if (report->json.out != NULL) {
        json_begin_object(&report->json, NULL);
        json_write_span(&report->json, "topic", topic);
        json_write_span(&report->json, "level", level);
        json_write_span(&report->json, "finding", finding);
        json_write_span(&report->json, "remedy", remedy);
        json_end_object(&report->json);
        return;
    }
    buffer_printf(&report->out, "%-8.*s %-14.*s ", SPAN_PRINT(level), SPAN_PRINT(topic));
    text_append_printable(&report->out, finding);
    if (remedy.size > 0) {
        buffer_printf(&report->out, "\n%24sTo mend it: ", "");
        text_append_printable(&report->out, remedy);
    }
    buffer_append_char(&report->out, '\n');
}

static void note(checkup *report, const char *level, const char *topic, const char *remedy,
                 const char *format, ...) PRINTF_LIKE(5);

static void note(checkup *report, const char *level, const char *topic, const char *remedy,
                 const char *format, ...)
{
    char finding[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding, sizeof finding, format, arguments);
    va_end(arguments);
    add_finding(report, span_of(level), span_of(topic), span_of(finding), span_of(remedy));
}

static void check_launcher(checkup *report, cluster *place)
{
    note(report, "ok", "launcher", NULL, "%s: this is %s of %d", place->launcher, place->worker,
         place->world_size);
    if (place->is_chief) {
        note(report, "ok", "chief", NULL, "this node, with %zu listed peer(s)", place->peers.count);
    } else {
        note(report, "ok", "chief", NULL, "%s%s", address_format(&place->chief).text,
             place->registers ? ", with which this node registers" : "");
    }
    const unjoined_sign *sign = cluster_find_unjoined((const char *const *)environ, place);
    if (sign != NULL) {
        note(report, "warning", "hosts", sign->remedy,
             "%s suggests a job on several hosts, and the variables do not say enough to join them",
             sign->variable);
    }
    if (place->problems.size > 0) {
        note(report, "problem", "environment", "set or unset each variable named", "%s",
             buffer_text(&place->problems));
    }
    const char *disable = text_from_environment("STEPSCOPE_DISABLE");
    if (disable != NULL && strcmp(disable, "0") != 0) {
        note(report, "problem", "environment", "unset STEPSCOPE_DISABLE",
             "recording is turned off");
    }
}

/* Returns 0 or an errno. The socket never listens. */
static int try_binding(const char *host, uint16_t port)
{
    char service[8];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    struct addrinfo *address = NULL;
    if (getaddrinfo(host, service, &hints, &address) != 0) {
        return EADDRNOTAVAIL;
    }
    int probe = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = probe >= 0 &&
                 setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                 bind(probe, address->ai_addr, address->ai_addrlen) == 0;
    int failure = bound ? 0 : errno;
    if (probe >= 0) {
        close(probe);
    }
    freeaddrinfo(address);
    return failure;
}

static void check_port(checkup *report, const char *topic, const char *variable, const char *host,
                       uint16_t port)
{
    int failure = try_binding(host, port);
    if (failure == EAFNOSUPPORT && strcmp(host, "::") == 0) {
        failure = try_binding("0.0.0.0", port);
    }
    if (failure == 0 && port == 0) {
        note(report, "ok", topic, NULL, "any free port on %s", host);
    } else if (failure == 0) {
        note(report, "ok", topic, NULL, "port %u is free on %s", port, host);
    } else {
        char remedy[160];
        snprintf(remedy, sizeof remedy, "unless it is this job that holds it, choose another in %s",
                 variable);
        note(report, "problem", topic,
             failure == EADDRNOTAVAIL ? "set STEPSCOPE_BIND to an address of this machine" : remedy,
             "port %u on %s: %s", port, host, strerror(failure));
    }
}

static void check_logdir(checkup *report, const char *logdir)
{
    static const char REMEDY[] = "choose another with `stepscope run --logdir` or STEPSCOPE_LOGDIR";
    if (logdir[0] != '/') {
        note(report, "ok", "logdir", NULL, "%s (not contacted; `stepscope ls` tries it)", logdir);
        return;
    }
    char nearest[PATH_MAX];
    text_copy(nearest, sizeof nearest, span_of(logdir));
    struct stat found = {0};
    while (stat(nearest, &found) != 0 && strcmp(nearest, "/") != 0) {
        char *slash = strrchr(nearest, '/');
        slash[slash == nearest] = '\0';
    }
    struct statvfs disk;
    if (!S_ISDIR(found.st_mode)) {
        note(report, "problem", "logdir", REMEDY, "%s: %s is not a folder", logdir, nearest);
    } else if (access(nearest, W_OK | X_OK) != 0 || statvfs(nearest, &disk) != 0) {
        note(report, "problem", "logdir", REMEDY, "%s: %s: %s", logdir, nearest, strerror(errno));
    } else {
        unsigned long long free_mb = (unsigned long long)disk.f_bavail * disk.f_frsize >> 20;
        bool is_low = free_mb < LOW_SPACE_MB;
        note(report, is_low ? "warning" : "ok", "logdir", is_low ? REMEDY : NULL,
             "%s is writable, with %llu MB free", logdir, free_mb);
    }
}

/* Appends what stepscope/_doctor.py prints. */
static stepscope_status ask_python(const char *python, buffer *answer, stepscope_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return error_from_errno(error, "cannot make a pipe");
    }
    char *arguments[] = {(char *)python, "-m", "stepscope._doctor", NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDERR_FILENO);
    pid_t child = 0;
    int failure = posix_spawnp(&child, python, &files, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);

    char chunk[4096];
    for (ssize_t size;
         answer->size < MAX_PROBE_BYTES && (size = read(ends[0], chunk, sizeof chunk)) > 0;) {
        buffer_append(answer, chunk, (size_t)size);
    }
    close(ends[0]);
    if (failure != 0) {
        errno = failure;
        return error_from_errno(error, "cannot start %s", python);
    }
    int status = 0;
    if (waitpid(child, &status, 0) < 0 || status != 0) {
        return error_set(error, STEPSCOPE_UNAVAILABLE, "%s failed", python);
    }
    return buffer_status(answer, error);
}

/* A job in C needs no Python, so its faults are problems only when one was named. */
static void check_python(checkup *report, const char *named)
{
    const char *severity = named != NULL ? "problem" : "warning";
    stepscope_error error;
    if (python_site_expose(&error) != STEPSCOPE_OK) {
        note(report, severity, "python", NULL, "%s", error.message);
        return;
    }
    buffer answer = {0};
    stepscope_status status = ask_python(named != NULL ? named : "python3", &answer, &error);
    span last_words = SPAN("");
    for (span rest = buffer_span(&answer); rest.size > 0;) {
        span line = span_take_until(&rest, '\n');
        if (!span_starts_with(line, "finding\t")) {
            last_words = line.size > 0 ? line : last_words;
            continue;
        }
        span_take_until(&line, '\t');
        span level = span_take_until(&line, '\t');
        span topic = span_take_until(&line, '\t');
        span finding = span_take_until(&line, '\t');
        add_finding(report, level, topic, finding, line);
    }
    if (status != STEPSCOPE_OK) {
        note(report, severity, "python", "give --python the job's CPython, 3.10 or later",
             "%s%s%.*s", error.message, last_words.size > 0 ? ": " : "", SPAN_PRINT(last_words));
    }
    buffer_release(&answer);
}

/* A job runs on without stacks, so this is no problem. */
static void check_stacks(checkup *report, const char *python)
{
    buffer problem = {0};
    int rate_hz = sampler_rate(&problem);
    stepscope_error error;
    stepscope_status status = rate_hz == 0 ? STEPSCOPE_OK : doctor_try_stacks(python, &error);
    if (problem.size > 0 || rate_hz == 0) {
        note(report, "warning", "stacks", "unset STEPSCOPE_SAMPLE_HZ", "%s",
             rate_hz == 0 ? "STEPSCOPE_SAMPLE_HZ is 0, so there will be none"
                          : buffer_text(&problem));
    } else if (status == STEPSCOPE_OK) {
        note(report, "ok", "stacks", NULL, "Python's can be read, %d times a second", rate_hz);
    } else if (status != STEPSCOPE_UNAVAILABLE) {
        note(report, "warning", "stacks",
             status == STEPSCOPE_DENIED
                 ? "set kernel.yama.ptrace_scope to 1, or give the job CAP_SYS_PTRACE"
                 : "use CPython 3.10 to 3.14, with the GIL",
             "a job will have none: %s", error.message);
    }
    buffer_release(&problem);
}

static void check_gpus(checkup *report)
{
    buffer answer = {0};
    doctor_try_gpus(&answer);
    for (span rest = buffer_span(&answer); rest.size > 0;) {
        span line = span_take_until(&rest, '\n');
        span level = span_take_until(&line, '\t');
        span finding = span_take_until(&line, '\t');
        add_finding(report, level, SPAN("gpu"), finding, line);
    }
    buffer_release(&answer);
}

static int run(const cli_call *call)
{
    cluster place;
    stepscope_error error;
    if (cluster_read((const char *const *)environ, &place, &error) != STEPSCOPE_OK) {
        cluster_release(&place);
        return cli_fail(&error);
    }
    checkup report = {0};
    if (cli_wants_json(call)) {
        report.json.out = &report.out;
        json_begin_object(&report.json, NULL);
        json_begin_array(&report.json, "findings");
    }
    check_launcher(&report, &place);
    check_port(&report, "profiler port", "STEPSCOPE_PROFILER_PORT", place.bind_host,
               place.profiler_port);
    if (place.is_chief) {
        check_port(&report, "http port", "STEPSCOPE_HTTP_PORT", place.bind_host, place.http_port);
    }
    check_logdir(&report, place.logdir);
    check_gpus(&report);
    check_python(&report, cli_value(call, "python", NULL));
    check_stacks(&report, cli_value(call, "python", "python3"));
    if (report.json.out != NULL) {
        json_end_array(&report.json);
        json_write_int(&report.json, "problems", report.problems);
        json_end_object(&report.json);
        buffer_append_char(&report.out, '\n');
    }
    cluster_release(&place);
    return cli_print(&report.out, report.problems > 0 ? EXIT_FAILED : EXIT_DONE);
}

const cli_command doctor_command = {
    .name = "doctor",
    .group = CLI_MANAGE,
    .summary = "Check the launcher, ports, logdir and frameworks, and say how to mend them",
    .usage = "[--python PROGRAM] [--format json]",
    .description = "Run it as the job is run, under the same launcher. It exits with 1 if it finds "
                   "a problem.",
    .example = "stepscope doctor\n"
               "srun --nodes 2 stepscope doctor --python .venv/bin/python",
    .options = {{"python", "PROGRAM", "The job's Python (default: python3)"},
                {"format", "text|json", "How to print the findings"}},
    .run = run,
};
