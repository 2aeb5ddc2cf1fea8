#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/client.h"
#include "cli/command.h"
#include "cli/status_gpus.h"
#include "wire/json_tree.h"

#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[J"

enum { NAME_WIDTH = 12, STATE_WIDTH = 12, STEP_WIDTH = 10, SPARK_STEPS = 20 };

static void append_cell(buffer *out, const char *text, size_t width)
{
    size_t start = out->size;
    text_append_printable(out, span_of(text));
    buffer_printf(out, "%*s ", (int)(width - MIN_OF(out->size - start, width)), "");
}

static void append_sparkline(buffer *out, const json_t *times)
{
    static const char *const BARS[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t count = json_array_size(times);
    size_t first = count - MIN_OF(count, SPARK_STEPS);
    double most = 1e-9;
    for (size_t i = first; i < count; i++) {
        most = MAX_OF(most, json_number_value(json_array_get(times, i)));
    }
    for (size_t i = first; i < count; i++) {
        double share = MAX_OF(json_number_value(json_array_get(times, i)), 0) / most;
        buffer_append_text(out, BARS[(size_t)(share * 7.99)]);
    }
}

static void append_series(buffer *out, const json_t *series)
{
    append_cell(out, json_member_text(series, "name"), STEP_WIDTH);
    buffer_printf(out, "%9.0f %8.1f %9.2f %9.2f %5.0f  ", json_member_number(series, "number"),
                  json_member_number(series, "per_second"), json_member_number(series, "p50_ms"),
                  json_member_number(series, "p95_ms"), json_member_number(series, "slow_count"));
    append_sparkline(out, json_object_get(series, "recent_ms"));
}

static void append_worker(buffer *out, const json_t *worker)
{
    const json_t *steps = json_object_get(worker, "steps");
    bool is_recording = json_is_true(json_object_get(worker, "recording"));
    for (size_t i = 0; i == 0 || i < json_array_size(steps); i++) {
        append_cell(out, i == 0 ? json_member_text(worker, "name") : "", NAME_WIDTH);
        append_cell(out,
                    i > 0          ? ""
                    : is_recording ? "recording"
                                   : json_member_text(worker, "state"),
                    STATE_WIDTH);
        if (i < json_array_size(steps)) {
            append_series(out, json_array_get(steps, i));
        }
        buffer_append_char(out, '\n');
    }
}

static void append_notes(buffer *out, const json_t *worker)
{
    buffer notes = {0};
    const char *name = json_member_text(worker, "name");
    if (json_member_text(worker, "message")[0] != '\0') {
        buffer_printf(&notes, "%s: %s%c", name, json_member_text(worker, "message"), '\0');
    }
    if (strcmp(json_member_text(worker, "state"), "stalled") == 0) {
        buffer_printf(&notes, "%s: no step has finished for %.0f s%c", name,
                      json_member_number(worker, "quiet_ms") / 1000, '\0');
    }
    const json_t *slow_steps = json_object_get(worker, "slow_steps");
    for (size_t i = 0; i < MIN_OF(json_array_size(slow_steps), 3); i++) {
        const json_t *step = json_array_get(slow_steps, i);
        buffer_printf(&notes,
                      "%s: slow %s step %.0f, %.0f s ago: %.0f ms against a usual %.2f ms%c", name,
                      json_member_text(step, "name"), json_member_number(step, "number"),
                      json_member_number(step, "ago_ms") / 1000, json_member_number(step, "ms"),
                      json_member_number(step, "usual_ms"), '\0');
    }
    for (span rest = buffer_span(&notes); rest.size > 0;) {
        text_append_printable(out, span_take_until(&rest, '\0'));
        buffer_append_char(out, '\n');
    }
    buffer_release(&notes);
}

static void append_table(buffer *out, const json_t *status)
{
    const json_t *workers = json_object_get(status, "workers");
    if (json_member_text(status, "logdir")[0] != '\0') {
        buffer_printf(out, "%zu of %.0f workers; captures go to ", json_array_size(workers),
                      json_member_number(status, "world_size"));
        text_append_printable(out, span_of(json_member_text(status, "logdir")));
        buffer_append_text(out, "\n\n");
    }
    buffer_printf(out, "%-*s %-*s %-*s %9s %8s %9s %9s %5s  %s\n", NAME_WIDTH, "worker",
                  STATE_WIDTH, "state", STEP_WIDTH, "step", "number", "per s", "p50 ms", "p95 ms",
                  "slow", "recent");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        append_worker(out, json_array_get(workers, i));
    }
    for (size_t i = 0; i < json_array_size(workers); i++) {
        append_notes(out, json_array_get(workers, i));
    }
    status_append_gpus(out, workers);
}

static int exit_status_of(const json_t *workers)
{
    size_t unreachable = 0;
    for (size_t i = 0; i < json_array_size(workers); i++) {
        unreachable +=
            strcmp(json_member_text(json_array_get(workers, i), "state"), "unreachable") == 0;
    }
    return unreachable == 0                         ? EXIT_DONE
           : unreachable < json_array_size(workers) ? EXIT_PARTIAL
                                                    : EXIT_FAILED;
}

static int show(const cli_call *call, const buffer *reply)
{
    json_t *status = json_from_span(buffer_span(reply));
    buffer out = {.failed = status == NULL};
    if (cli_wants_json(call)) {
        json_append_to(&out, status);
        buffer_append_char(&out, '\n');
    } else {
        buffer_append_text(&out, !cli_has(call, "watch") ? ""
                                 : isatty(STDOUT_FILENO) ? CLEAR_SCREEN
                                                         : "\n");
        append_table(&out, status);
    }
    int exit_status = exit_status_of(json_object_get(status, "workers"));
    json_decref(status);
    return cli_print(&out, exit_status);
}

static int watch(const cli_call *call, const capture_target *target)
{
    for (bool is_first = true;; is_first = false) {
        buffer reply = {0};
        stepscope_error error;
        stepscope_status status = client_status(target, &reply, &error);
        bool has_ended = status == STEPSCOPE_UNAVAILABLE && !is_first;
        int exit_status = status == STEPSCOPE_OK ? show(call, &reply)
                          : has_ended            ? EXIT_DONE
                                                 : cli_fail(&error);
        buffer_release(&reply);
        if (has_ended) {
            log_line("the job has ended");
        }
        if (has_ended || exit_status == EXIT_FAILED || !cli_has(call, "watch")) {
            return exit_status;
        }
        clock_sleep_ns(NS_PER_SECOND);
    }
}

static int run(const cli_call *call)
{
    capture_target target;
    stepscope_error error;
    stepscope_status status = capture_target_resolve(call->operands[0], &target, &error);
    int exit_status = status == STEPSCOPE_OK ? watch(call, &target)
                      : status == STEPSCOPE_BAD_ARGUMENT
                          ? cli_usage_error(call, "%s", error.message)
                          : cli_fail(&error);
    capture_target_release(&target);
    return exit_status;
}

const cli_command status_command = {
    .name = "status",
    .group = CLI_RECORD,
    .summary = "Show a running job's workers, step rate and slow steps",
    .usage = "[TARGET] [--watch] [--format json]",
    .description = "TARGET is as for `capture`. The exit status is 3 if a worker does not answer.",
    .example = "stepscope status --watch\nstepscope status http://trainer-0:6010 --format json",
    .options = {{"watch", NULL, "Refresh every second, until the job ends"},
                {"format", "text|json", "With --watch, JSON comes one object a line"}},
    .max_operands = 1,
    .run = run,
};
