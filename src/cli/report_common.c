#include "cli/report_common.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "history/as_profile.h"
#include "history/folder.h"
#include "render/digest.h"

#include <stdio.h>
#include <unistd.h>

enum { HELP_WIDTH = 90 };
enum { TEXT_ROWS = 30, TEXT_WIDTH = 56, PROGRESS_DELAY_MS = 500, PROGRESS_PERIOD_MS = 100 };

static void refuse_tool(const cli_call *call, const char *name)
{
    buffer known = {0};
    for (const tool *which = TOOLS; which->name != NULL; which++) {
        buffer_list_add(&known, ", ", span_of(which->name));
    }
    (void)cli_usage_error(call, "no tool is called \"%s\"; the tools are: %s", name,
                          buffer_text(&known));
    buffer_release(&known);
}

static bool read_rate(const cli_call *call, const char *name, double *out)
{
    const char *text = cli_value(call, name, NULL);
    if (text != NULL && !(text_to_double(span_of(text), out) && *out > 0)) {
        (void)cli_usage_error(call, "--%s takes a number above 0, not \"%s\"", name, text);
        return false;
    }
    return true;
}

bool report_read_options(const cli_call *call, const tool **which, tool_options *out)
{
    *out = (tool_options){.host = cli_value(call, "host", NULL),
                          .program = cli_value(call, "program", NULL),
                          .table = cli_value(call, "table", NULL),
                          .filter = cli_value(call, "filter", NULL),
                          .sort = cli_value(call, "sort", NULL)};
    const char *name = cli_value(call, "tool", NULL);
    *which = name == NULL ? NULL : tool_named(name);
    bool is_timeline = name != NULL && strcmp(name, "timeline") == 0;
    if (is_timeline && strcmp(cli_value(call, "format", ""), "html") != 0) {
        (void)cli_usage_error(call, "the timeline is no table: see it with `report --format html`, "
                                    "`serve` or `export`");
        return false;
    }
    if (name != NULL && *which == NULL && !is_timeline) {
        refuse_tool(call, name);
        return false;
    }
    const char *steps = cli_value(call, "steps", NULL);
    if (steps != NULL && !step_range_parse(steps, &out->steps)) {
        (void)cli_usage_error(call, "--steps takes a range such as 10:20, not \"%s\"", steps);
        return false;
    }
    int64_t limit = -1;
    if (!cli_int(call, "limit", 0, INT64_MAX, &limit) ||
        !read_rate(call, "peak-tflops", &out->peak_tflops) ||
        !read_rate(call, "peak-gbps", &out->peak_gb_per_s)) {
        return false;
    }
    out->limit = limit < 0 ? 0 : limit == 0 ? SIZE_MAX : (size_t)limit;
    return true;
}

typedef struct progress_line {
    _Atomic int64_t due_ns;
    atomic_bool is_shown;
} progress_line;

static void show_progress(const load_progress *progress)
{
    progress_line *line = progress->context;
    int64_t due_ns = line->due_ns;
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns >= due_ns && atomic_compare_exchange_strong(
                                &line->due_ns, &due_ns, now_ns + PROGRESS_PERIOD_MS * NS_PER_MS)) {
        line->is_shown = true;
        fprintf(
            stderr, "\rreading: %3.0f%%",
            fmin(100 * ratio_of((double)progress->done_bytes, (double)progress->total_bytes), 100));
    }
}

void report_print_warnings(const profile *capture)
{
    for (size_t i = 0; i < capture->warnings.count; i++) {
        log_line("warning: %s", names_text(&capture->texts, capture->warnings.items[i]));
    }
}

/* A folder without a capture stands for its newest run. `error` says why it has no capture. */
static stepscope_status load_run(const cli_call *call, const char *path, profile *out,
                                 stepscope_error *error)
{
    run_review review;
    size_t choices = 0;
    stepscope_error failure;
    stepscope_status status = run_review_open(path, &review, &choices, &failure);
    if (choices == 0) {
        run_review_release(&review);
        return STEPSCOPE_NOT_FOUND;
    }
    step_range range = {0};
    if (cli_has(call, "steps")) {
        (void)step_range_parse(cli_value(call, "steps", ""), &range);
    }
    profile_release(out);
    status = status == STEPSCOPE_OK ? run_as_profile(&review, range, out, &failure) : status;
    if (status == STEPSCOPE_OK && choices > 1) {
        log_line("reading %s, the newest of %zu runs", review.path, choices);
    }
    if (status == STEPSCOPE_OK && range.is_set &&
        (out->hosts.count == 0 || out->hosts.items[0].summary.steps.count == 0)) {
        status = error_set(&failure, STEPSCOPE_BAD_ARGUMENT, "%s has no step in that range",
                           review.path);
    }
    run_review_release(&review);
    *error = status == STEPSCOPE_OK ? *error : failure;
    return status;
}

/* Whoever has mended a script and run it again would otherwise take the old verdict for new. */
static void mention_later_run(const char *logdir, const profile *capture)
{
    enum { TIME_BYTES = sizeof "YYYY_MM_DD_HH_MM_SS" - 1 };
    span taken = span_after_last(span_of(capture->path), '/');
    if (strstr(logdir, "plugins") != NULL || !span_starts_with(taken, "2") ||
        taken.size < TIME_BYTES) {
        return;
    }
    run_folders runs = {0};
    stepscope_error ignored;
    if (run_folders_of_logdir(logdir, &runs, &ignored) == STEPSCOPE_OK && runs.count > 0) {
        span began = span_after_last(span_of(runs.items[0].name), '/');
        if (began.size >= TIME_BYTES && memcmp(began.data, taken.data, TIME_BYTES) > 0) {
            log_line("this capture is older than the newest run, which is %s", runs.items[0].path);
        }
    }
    run_folders_release(&runs);
}

bool report_load(const cli_call *call, const char *path, loader_options options, profile *out)
{
    return report_load_any(call, path, options, out, NULL);
}

bool report_load_any(const cli_call *call, const char *path, loader_options options, profile *out,
                     bool *is_run)
{
    progress_line line = {clock_monotonic_ns() + PROGRESS_DELAY_MS * NS_PER_MS, false};
    load_progress progress = {.changed = show_progress, .context = &line};
    options.progress = isatty(STDERR_FILENO) ? &progress : NULL;
    options.without_cache = cli_has(call, "no-cache");
    stepscope_error error;
    stepscope_status status = loader_open(path, &options, out, &error);
    if (line.is_shown) {
        fprintf(stderr, "\r%13s\r", "");
    }
    if (status == STEPSCOPE_NOT_FOUND && out->path == NULL && is_run != NULL) {
        *is_run = true;
        status = load_run(call, path, out, &error);
    }
    if (status != STEPSCOPE_OK) {
        (void)cli_fail(&error);
        return false;
    }
    if (out->capture_count > 1) {
        log_line("reading %s, the newest of %zu captures",
                 strchr(out->run, '@') != NULL ? out->run : out->path, out->capture_count);
    }
    if (is_run != NULL && !*is_run && strstr(out->path, "/plugins/profile/") != NULL) {
        mention_later_run(path, out);
    }
    report_print_warnings(out);
    return true;
}

int report_fail(const cli_call *call, const stepscope_error *error)
{
    return error->status == STEPSCOPE_BAD_ARGUMENT ? cli_usage_error(call, "%s", error->message)
                                                   : cli_fail(error);
}

void report_describe(char *out, size_t capacity, const char *text, bool summaries_only)
{
    snprintf(out, capacity, "%s The tools are", text);
    const char *separator = " ";
    for (const tool *which = TOOLS; which->name != NULL; which++) {
        if (!summaries_only || (which->run != NULL && !which->reads_events)) {
            snprintf(out + strlen(out), capacity - strlen(out), "%s%s", separator, which->name);
            separator = ", ";
        }
    }
    snprintf(out + strlen(out), capacity - strlen(out), ".");
    for (char *line = out;
         strlen(line) > HELP_WIDTH && (line = memrchr(line, ' ', HELP_WIDTH)) != NULL;) {
        *line++ = '\n';
    }
}

text_style report_text_style(const cli_call *call)
{
    return (text_style){cli_has(call, "limit") ? 0 : TEXT_ROWS,
                        cli_has(call, "wide") ? 0 : TEXT_WIDTH};
}

bool report_wants_csv(const cli_call *call)
{
    return strcmp(cli_value(call, "format", "text"), "csv") == 0;
}

static stepscope_status write_digest(const cli_call *call, const profile *capture,
                                     const tool *which, const tool_options *options, buffer *out,
                                     stepscope_error *error)
{
    digest report;
    stepscope_status status = digest_make(capture, options, &report, error);
    if (status == STEPSCOPE_OK && cli_wants_json(call)) {
        json_writer json = {out};
        json_begin_object(&json, NULL);
        render_digest_json(&json, &report);
        json_end_object(&json);
        buffer_append_char(out, '\n');
    } else if (status == STEPSCOPE_OK && report_wants_csv(call)) {
        render_csv(out, report.tables.tables.items[0]);
    } else if (status == STEPSCOPE_OK && which != NULL) {
        render_verdict_text(out, &report);
    } else if (status == STEPSCOPE_OK) {
        render_digest_text(out, &report, report_text_style(call));
    }
    digest_release(&report);
    return status;
}

static void write_tables(const cli_call *call, const profile *capture, const tool *which,
                         const table_set *tables, buffer *out)
{
    if (cli_wants_json(call)) {
        json_writer json = {out};
        json_begin_object(&json, NULL);
        json_write_text(&json, "tool", which->name);
        render_set_json(&json, tables);
        render_warnings_json(&json, capture);
        json_end_object(&json);
        buffer_append_char(out, '\n');
    } else if (tables->not_measured != NULL && report_wants_csv(call)) {
        log_line("%s: not measured. %s", which->name, tables->not_measured);
    } else if (tables->not_measured != NULL) {
        buffer_printf(out, "%s: not measured.\n", which->title);
        render_paragraph(out, 0, span_of(tables->not_measured));
    } else if (report_wants_csv(call)) {
        render_csv(out, tables->tables.items[0]);
    } else {
        render_text(out, tables, report_text_style(call));
        buffer_append_text(out, out->size == 0 ? "No rows.\n" : "");
    }
}

int report_print(const cli_call *call, const profile *capture, const tool *which,
                 const tool_options *options)
{
    buffer out = {0};
    table_set tables = {0};
    stepscope_error error;
    /* The verdict's sentences do not fit in columns. */
    bool is_prose =
        which == tool_named("verdict") && !cli_wants_json(call) && !report_wants_csv(call);
    stepscope_status status = which == NULL || is_prose
                                  ? write_digest(call, capture, which, options, &out, &error)
                                  : tool_run(which, capture, options, &tables, &error);
    if (status == STEPSCOPE_OK && which != NULL && !is_prose) {
        write_tables(call, capture, which, &tables, &out);
    }
    table_set_release(&tables);
    if (profile_check_files(capture, &error) != STEPSCOPE_OK || status != STEPSCOPE_OK) {
        buffer_release(&out);
        return report_fail(call, &error);
    }
    return cli_print(&out, capture->is_partial ? EXIT_PARTIAL : EXIT_DONE);
}
