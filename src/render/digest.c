#include "render/digest.h"

#include "analysis/common/statistics.h"
#include "analysis/verdict/verdict.h"
#include "base/text.h"

/* A smaller loss gets its summary alone. */
#define MINOR_PERCENT 10

static bool covers(const digest *report, const profile_host *one)
{
    return report->host_name == NULL || strcmp(report->host_name, one->name) == 0;
}

static uint64_t count_events(const digest *report, size_t *host_count)
{
    uint64_t count = 0;
    *host_count = 0;
    for (size_t i = 0; i < report->capture->hosts.count; i++) {
        if (covers(report, &report->capture->hosts.items[i])) {
            count += report->capture->hosts.items[i].summary.facts.event_count;
            ++*host_count;
        }
    }
    return count;
}

static void append_labelled(buffer *out, size_t indent, const char *label, const char *text)
{
    buffer line = {0};
    buffer_printf(&line, "%s%s", label, text);
    if (text[0] != '\0') {
        render_paragraph(out, indent, buffer_span(&line));
    }
    out->failed |= line.failed;
    buffer_release(&line);
}

static bool has_place(const table *causes, size_t row)
{
    return table_text(causes, row, VERDICT_FUNCTION).size +
               table_text(causes, row, VERDICT_FILE).size >
           0;
}

/* "Where: forward, train.py:41" */
static void append_place(buffer *out, const table *causes, size_t row)
{
    buffer place = {0};
    span function = table_text(causes, row, VERDICT_FUNCTION);
    span file = table_text(causes, row, VERDICT_FILE);
    buffer_printf(&place, "%s%s%s", function.data, function.size > 0 && file.size > 0 ? ", " : "",
                  file.data);
    if (file.size > 0 && !isnan(table_number(causes, row, VERDICT_LINE))) {
        buffer_printf(&place, ":%.0f", table_number(causes, row, VERDICT_LINE));
    }
    append_labelled(out, 2, "Where: ", buffer_text(&place));
    out->failed |= place.failed;
    buffer_release(&place);
}

/* " (a step takes 55 ms; mended, 36 ms: 1.53x as fast)" */
static void append_pace(buffer *out, const table *causes, size_t row)
{
    double mended_ms = table_number(causes, row, VERDICT_MENDED_MS);
    if (isnan(mended_ms)) {
        return;
    }
    bool is_estimate = span_is(table_text(causes, row, VERDICT_PREDICTION), "estimate");
    buffer_printf(out, " (a step takes %.12g ms; mended, %s%.12g ms: up to %.2fx as fast)",
                  three_digits(table_number(causes, row, VERDICT_STEP_MS)),
                  is_estimate ? "an estimated " : "", three_digits(mended_ms),
                  table_number(causes, row, VERDICT_MAX_SPEEDUP));
}

/* "Of a step's 55 ms: compute 51%, sync 30%" */
static void append_ledger(buffer *out, const table_set *verdict)
{
    const table *ledger = table_set_find(verdict, "ledger");
    buffer line = {0};
    for (size_t row = 0; ledger != NULL && row < ledger->row_count; row++) {
        double percent = table_number(ledger, row, table_column_index(ledger, "percent"));
        if (row == 0) {
            buffer_printf(&line, "Of a step's %.12g ms: ",
                          three_digits(table_number(verdict->tables.items[0], 0, VERDICT_STEP_MS)));
        }
        if (percent >= 0.5) {
            buffer_printf(&line, "%s%s %.0f%%", row == 0 ? "" : ", ",
                          table_text(ledger, row, 0).data, percent);
        }
    }
    append_labelled(out, 0, "", buffer_text(&line));
    const table *hints = table_set_find(verdict, "hints");
    for (size_t row = 0; hints != NULL && row < hints->row_count; row++) {
        line.size = 0;
        buffer_printf(&line, "Hint, for %.0f%% of the time: ",
                      table_number(hints, row, table_column_index(hints, "percent")));
        append_labelled(out, 0, buffer_text(&line), table_text(hints, row, 0).data);
    }
    for (size_t i = 0; i < verdict->notes.count; i++) {
        append_labelled(out, 0, "", names_text(&verdict->texts, verdict->notes.items[i]));
    }
    out->failed |= line.failed;
    buffer_release(&line);
}

void render_verdict_text(buffer *out, const digest *report)
{
    const table *causes = report->verdict.tables.items[0];
    for (size_t row = 0; row < causes->row_count; row++) {
        span cause = table_text(causes, row, VERDICT_CAUSE);
        buffer_printf(out, "%s: %s", row == 0 ? "Verdict" : "Also",
                      span_is(cause, "none") ? "healthy" : cause.data);
        if (table_text(causes, row, VERDICT_HOST).size > 0) {
            buffer_append_text(out, " on ");
            text_append_printable(out, table_text(causes, row, VERDICT_HOST));
        }
        append_pace(out, causes, row);
        buffer_append_char(out, '\n');
        append_labelled(out, 2, "", table_text(causes, row, VERDICT_SUMMARY).data);
        append_place(out, causes, row);
        if (row == 0 || table_number(causes, row, VERDICT_PERCENT) > MINOR_PERCENT) {
            append_labelled(out, 2, "", table_text(causes, row, VERDICT_EVIDENCE).data);
            append_labelled(out, 2, "Try: ", table_text(causes, row, VERDICT_REMEDY).data);
        }
    }
    append_ledger(out, &report->verdict);
}

static void append_heading(buffer *out, const digest *report)
{
    const profile *capture = report->capture;
    size_t host_count = 0;
    uint64_t event_count = count_events(report, &host_count);
    buffer_append_text(out, "Profile: ");
    text_append_printable(out, span_of(capture->path));
    if (capture->name != NULL) {
        buffer_append_text(out, " \"");
        text_append_printable(out, span_of(capture->name));
        buffer_append_char(out, '"');
    }
    if (capture->capture_count > 1) {
        buffer_printf(out, " (the newest of %zu captures)", capture->capture_count);
    }
    if (host_count == 0 && capture->ready.count > 0) {
        buffer_append_text(out, "\n  Finished tables, and no events\n");
    } else {
        buffer_printf(out, "\n  %zu host%s, ", host_count, host_count == 1 ? "" : "s");
        render_quantity(out, (double)event_count, UNIT_COUNT);
        buffer_append_text(out, " events over ");
        render_quantity(out, (double)capture->span_ps / (double)PS_PER_US, UNIT_US);
        buffer_append_char(out, '\n');
    }
    if (capture->trigger.kind != NULL && strcmp(capture->trigger.kind, "request") != 0) {
        buffer line = {0};
        buffer_printf(&line, "Trigger: %s%s%s%s%s", capture->trigger.kind,
                      capture->trigger.worker[0] == '\0' ? "" : " on ", capture->trigger.worker,
                      capture->trigger.reason[0] == '\0' ? "" : ": ", capture->trigger.reason);
        render_paragraph(out, 2, buffer_span(&line));
        out->failed |= line.failed;
        buffer_release(&line);
    }
}

static void append_tool_names(buffer *out, const profile *capture)
{
    buffer line = {0};
    for (const tool *which = TOOLS; which->name != NULL; which++) {
        if (tool_has_data(which, capture)) {
            buffer_printf(&line, "%s%s", line.size == 0 ? "More with --tool: " : ", ", which->name);
        }
    }
    if (line.size > 0) {
        buffer_append_char(out, '\n');
        render_paragraph(out, 0, buffer_span(&line));
    }
    out->failed |= line.failed;
    buffer_release(&line);
}

void render_digest_text(buffer *out, const digest *report, text_style style)
{
    render_verdict_text(out, report);
    buffer_append_char(out, '\n');
    append_heading(out, report);
    render_text(out, &report->tables, style);
    append_tool_names(out, report->capture);
}

/* The table's row, with the place as one object, and null for no host or place. */
static void write_cause(json_writer *json, const table *causes, size_t row)
{
    for (size_t column = 0; column < causes->column_count; column++) {
        if ((column == VERDICT_HOST || column == VERDICT_PREDICTION) &&
            table_text(causes, row, column).size == 0) {
            json_write_text(json, causes->columns[column].key, NULL);
        } else if (column < VERDICT_FUNCTION || column > VERDICT_LINE) {
            render_cell_json(json, causes, row, column);
        }
    }
    if (!has_place(causes, row)) {
        json_write_text(json, "where", NULL);
        return;
    }
    json_begin_object(json, "where");
    for (size_t column = VERDICT_FUNCTION; column <= VERDICT_LINE; column++) {
        render_cell_json(json, causes, row, column);
    }
    json_end_object(json);
}

void render_verdict_json(json_writer *json, const digest *report)
{
    const table_set *verdict = &report->verdict;
    const table *causes = verdict->tables.items[0];
    json_begin_object(json, "verdict");
    write_cause(json, causes, 0);
    json_begin_array(json, "causes");
    for (size_t row = 0; row < causes->row_count; row++) {
        if (verdict_names_a_cause(causes, row)) {
            json_begin_object(json, NULL);
            write_cause(json, causes, row);
            json_end_object(json);
        }
    }
    json_end_array(json);
    for (size_t i = 1; i < verdict->tables.count; i++) {
        render_rows_json(json, verdict->tables.items[i]->name, verdict->tables.items[i]);
    }
    render_notes_json(json, verdict);
    json_end_object(json);
}

void render_warnings_json(json_writer *json, const profile *capture)
{
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < capture->warnings.count; i++) {
        json_write_span(json, NULL, names_get(&capture->texts, capture->warnings.items[i]));
    }
    json_end_array(json);
}

static void write_origin(json_writer *json, const profile *capture)
{
    json_write_text(json, "path", capture->path);
    json_write_text(json, "run", capture->run);
    if (capture->trigger.kind == NULL) {
        json_write_text(json, "trigger", NULL);
        return;
    }
    json_begin_object(json, "trigger");
    json_write_text(json, "kind", capture->trigger.kind);
    json_write_text(json, "reason", capture->trigger.reason);
    json_write_text(json, "worker", capture->trigger.worker);
    json_end_object(json);
}

void render_digest_json(json_writer *json, const digest *report)
{
    const profile *capture = report->capture;
    write_origin(json, capture);
    uint64_t set_aside_count = 0;
    json_begin_array(json, "hosts");
    for (size_t i = 0; i < capture->hosts.count; i++) {
        if (covers(report, &capture->hosts.items[i])) {
            json_write_text(json, NULL, capture->hosts.items[i].name);
            set_aside_count += capture->hosts.items[i].summary.facts.set_aside_count;
        }
    }
    json_end_array(json);
    size_t host_count = 0;
    json_write_int(json, "events", (int64_t)count_events(report, &host_count));
    json_write_int(json, "events_set_aside", (int64_t)set_aside_count);
    json_write_double(json, "span_us", (double)capture->span_ps / (double)PS_PER_US);
    render_verdict_json(json, report);
    for (size_t i = 0; i < report->tables.tables.count; i++) {
        render_rows_json(json, report->tables.tables.items[i]->name,
                         report->tables.tables.items[i]);
    }
    json_begin_array(json, "tools");
    for (const tool *which = TOOLS; which->name != NULL; which++) {
        if (tool_has_data(which, capture)) {
            json_write_text(json, NULL, which->name);
        }
    }
    json_end_array(json);
    render_notes_json(json, &report->tables);
    render_warnings_json(json, capture);
}
