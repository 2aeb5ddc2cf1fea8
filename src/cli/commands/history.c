#include "base/log.h"
#include "cli/report_common.h"
#include "history/telling.h"
#include "render/digest.h"

static void write_heading(buffer *out, const run_review *review)
{
    static const char *const STATES[] = {
        [RUN_RUNNING] = "is running",
        [RUN_FINISHED] = "has finished",
        [RUN_FAILED] = "has failed",
        [RUN_SILENT] = "is silent: it was killed with its agent, or is stopped"};
    buffer line = {0};
    buffer_printf(&line, "Run %s %s.", review->name, STATES[review->state]);
    render_paragraph(out, 0, buffer_span(&line));
    render_paragraph(out, 2, span_of(run_fact_value(&review->run, "command")));
    buffer_release(&line);
    run_tell_headline(out, review);
}

/* Their sentences do not fit in columns. */
static void write_events(buffer *out, const run_events *events)
{
    buffer_append_text(out, events->count > 0 ? "\nEvents\n" : "");
    for (size_t i = 0; i < events->count; i++) {
        buffer line = {0};
        run_tell_event(&line, &events->items[i]);
        if (events->items[i].capture[0] != '\0') {
            buffer_printf(&line, " [capture %s]", events->items[i].capture);
        }
        render_paragraph(out, 2, buffer_span(&line));
        buffer_release(&line);
    }
}

static void write_text(const cli_call *call, const judged_run *run, buffer *out)
{
    write_heading(out, &run->review);
    buffer_append_char(out, '\n');
    render_verdict_text(out, &run->report);
    write_events(out, &run->review.events);
    table_set tables = {0};
    run_add_tables(&run->review, &tables);
    table *events = table_set_find(&tables, "events");
    if (events != NULL) {
        events->row_count = 0;
    }
    render_text(out, &tables, report_text_style(call));
    out->failed |= tables.failed;
    table_set_release(&tables);
}

static void write_csv(const run_review *review, buffer *out)
{
    table_set tables = {0};
    run_add_step_table(review, &tables);
    if (!tables.failed) {
        render_csv(out, tables.tables.items[0]);
    }
    out->failed |= tables.failed;
    table_set_release(&tables);
}

static int run(const cli_call *call)
{
    judged_run found = {0};
    stepscope_error error;
    size_t choices = 0;
    if (run_review_open(call->operands[0], &found.review, &choices, &error) != STEPSCOPE_OK ||
        judged_run_finish(&found, &error) != STEPSCOPE_OK) {
        judged_run_release(&found);
        return cli_fail(&error);
    }
    if (choices > 1) {
        log_line("reading %s, the newest of %zu runs", found.review.path, choices);
    }
    bool is_partial = found.review.problems.size > 0;
    if (is_partial) {
        log_line("warning: %s", buffer_text(&found.review.problems));
    }
    buffer out = {0};
    if (cli_wants_json(call)) {
        json_writer json = {&out};
        json_begin_object(&json, NULL);
        run_tell_json(&json, &found);
        json_end_object(&json);
        buffer_append_char(&out, '\n');
    } else if (report_wants_csv(call)) {
        write_csv(&found.review, &out);
    } else {
        write_text(call, &found, &out);
    }
    judged_run_release(&found);
    return cli_print(&out, is_partial ? EXIT_PARTIAL : EXIT_DONE);
}

const cli_command history_command = {
    .name = "history",
    .group = CLI_READ,
    .summary = "Say where a whole run's time went, and what changed along the way",
    .usage = "LOGDIR [--format text|json|csv]",
    .description = "Reads the newest run in or below LOGDIR, local, gs:// or s3://, with its "
                   "restarts. The run\n"
                   "may still be going. The status is 3 if one of its files is damaged.",
    .example = "stepscope history logs\n"
               "stepscope history logs --format csv > steps.csv",
    .options = {{"format", "text|json|csv", "how to print it; csv has each worker's steps"},
                {"wide", NULL, "do not shorten long names"}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
