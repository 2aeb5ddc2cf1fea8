#include "analysis/diff.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/report_common.h"
#include "render/digest.h"

/* NaN without the option. */
static bool read_threshold(const cli_call *call, double *percent)
{
    const char *given = cli_value(call, "fail-over", NULL);
    span text = span_of(given);
    text.size -= span_ends_with(text, "%");
    *percent = NAN;
    if (given != NULL && !(text_to_double(text, percent) && *percent >= 0)) {
        (void)cli_usage_error(call, "--fail-over takes a percentage such as 5%%, not \"%s\"",
                              given);
        return false;
    }
    return true;
}

static void write_side(json_writer *json, const char *key, const profile *capture, double step_us)
{
    json_begin_object(json, key);
    json_write_text(json, "path", capture->path);
    json_write_double(json, "step_us", step_us);
    json_write_text(json, "failure", profile_failure(capture));
    render_warnings_json(json, capture);
    json_end_object(json);
}

static void write_json(buffer *out, const profile *sides, const step_change *change,
                       double threshold, const table_set *tables)
{
    json_writer json = {out};
    json_begin_object(&json, NULL);
    write_side(&json, "before", &sides[0], change->before_us);
    write_side(&json, "after", &sides[1], change->after_us);
    json_write_double(&json, "change_percent", change->percent);
    json_write_double(&json, "low_percent", change->percent - change->margin_percent);
    json_write_double(&json, "high_percent", change->percent + change->margin_percent);
    json_write_double(&json, "threshold_percent", threshold);
    json_write_bool(&json, "regression",
                    step_change_is_regression(change, isnan(threshold) ? 0 : threshold));
    json_write_text(&json, "summary", change->summary);
    for (size_t i = 0; i < tables->tables.count; i++) {
        render_rows_json(&json, tables->tables.items[i]->name, tables->tables.items[i]);
    }
    render_notes_json(&json, tables);
    json_end_object(&json);
    buffer_append_char(out, '\n');
}

static int judge(const profile *sides, const step_change *change, double threshold)
{
    /* A guard that cannot measure must not pass. */
    if (!isnan(threshold) && isnan(change->margin_percent)) {
        log_line("--fail-over needs at least two whole steps in each profile");
        return EXIT_FAILED;
    }
    if (!isnan(threshold) && profile_failure(&sides[1]) != NULL) {
        log_line("--fail-over does not pass a profile that ends in a %s",
                 profile_failure(&sides[1]));
        return EXIT_FAILED;
    }
    if (step_change_is_regression(change, threshold)) {
        log_line("regression: steps are %.1f%% slower, which is over %g%% and beyond the noise",
                 change->percent, threshold);
        return EXIT_REGRESSION;
    }
    return sides[0].is_partial || sides[1].is_partial ? EXIT_PARTIAL : EXIT_DONE;
}

static int compare(const cli_call *call, const profile *sides, const tool_options *options,
                   double threshold)
{
    step_change change;
    table_set tables = {0};
    buffer out = {0};
    stepscope_error error;
    stepscope_status status = diff_run(&sides[0], &sides[1], options, &change, &tables, &error);
    for (size_t i = 0; i < 2 && status == STEPSCOPE_OK; i++) {
        status = profile_check_files(&sides[i], &error);
    }
    if (status == STEPSCOPE_OK && cli_wants_json(call)) {
        write_json(&out, sides, &change, threshold, &tables);
    } else if (status == STEPSCOPE_OK && report_wants_csv(call)) {
        render_csv(&out, tables.tables.items[0]);
    } else if (status == STEPSCOPE_OK) {
        render_paragraph(&out, 0, span_of(change.summary));
        render_text(&out, &tables, report_text_style(call));
    }
    table_set_release(&tables);
    return status == STEPSCOPE_OK ? cli_print(&out, judge(sides, &change, threshold))
                                  : report_fail(call, &error);
}

static int run(const cli_call *call)
{
    const tool *unused = NULL;
    tool_options options;
    double threshold = NAN;
    if (!report_read_options(call, &unused, &options) || !read_threshold(call, &threshold)) {
        return EXIT_USAGE;
    }
    loader_options wanted = {.with_events = options.steps.is_set, .host = options.host};
    profile sides[2] = {0};
    bool is_run[2] = {false, false};
    bool loaded = report_load_any(call, call->operands[0], wanted, &sides[0], &is_run[0]) &&
                  report_load_any(call, call->operands[1], wanted, &sides[1], &is_run[1]);
    int status = EXIT_FAILED;
    if (loaded && is_run[0] != is_run[1] && options.steps.is_set) {
        status = cli_usage_error(call, "--steps needs two captures, or two runs");
    } else if (loaded) {
        if (is_run[0] != is_run[1]) {
            log_line("warning: %s is a whole run, and %s only a capture; for its run, name its "
                     "logdir's folder `history`",
                     sides[is_run[1]].path, sides[is_run[0]].path);
        }
        options.steps.is_set &= !is_run[0];
        status = compare(call, sides, &options, threshold);
    }
    profile_release(&sides[0]);
    profile_release(&sides[1]);
    return status;
}

const cli_command diff_command = {
    .name = "diff",
    .group = CLI_READ,
    .summary = "Say how step time changed between two profiles, and which ops explain it",
    .usage = "BEFORE AFTER [--fail-over PERCENT] [OPTIONS]",
    .description = "With --fail-over the status is 4 if steps are slower by more than both that "
                   "and the noise.",
    .example = "stepscope diff logs/main logs/branch --fail-over 5%",
    .options = {{"fail-over", "PERCENT", "the slowdown that counts as a regression"},
                {"format", "text|json|csv", "how to print it"},
                HOST_OPTION,
                STEPS_OPTION,
                TABLE_OPTIONS,
                NO_CACHE_OPTION},
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
