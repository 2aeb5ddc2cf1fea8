#include "render/digest.h"

#include "analysis/tools/tools.h"
#include "base/text.h"

stepscope_status digest_make(const profile *capture, const tool_options *options, digest *out,
                             stepscope_error *error)
{
    *out = (digest){.capture = capture, .host_name = options->host};
    tool_input input;
    stepscope_status status = tool_input_make(&input, capture, options, error);
    if (status == STEPSCOPE_OK) {
        status = verdict_reach(&input, &out->reached, error);
    }
    if (status == STEPSCOPE_OK) {
        status = digest_run(&input, &out->tables, error);
    }
    tool_input_release(&input);
    return status == STEPSCOPE_OK ? tool_arrange(&out->tables, options, error) : status;
}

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

void render_verdict_text(buffer *out, const verdict *reached)
{
    for (size_t i = 0; i < reached->count; i++) {
        const finding *found = &reached->findings[i];
        buffer_printf(out, "%s: %s", i == 0 ? "Verdict" : "Also",
                      found->what == CAUSE_NONE ? "healthy" : cause_name(found->what));
        if (found->host_name != NULL) {
            buffer_append_text(out, " on ");
            text_append_printable(out, span_of(found->host_name));
        }
        if (found->what < CAUSE_NONE && found->percent < 100) {
            buffer_printf(out, " (mending it could make training up to %.2fx as fast)",
                          100 / (100 - found->percent));
        }
        buffer_append_char(out, '\n');
        append_labelled(out, 2, "", found->summary);
        append_labelled(out, 2, "", found->evidence);
        append_labelled(out, 2, "Try: ", found->remedy);
    }
}

static void append_heading(buffer *out, const digest *report)
{
    const profile *capture = report->capture;
    size_t host_count = 0;
    uint64_t event_count = count_events(report, &host_count);
    buffer_append_text(out, "Profile: ");
    text_append_printable(out, span_of(capture->path));
    if (capture->capture_count > 1) {
        buffer_printf(out, " (the newest of %zu captures)", capture->capture_count);
    }
    buffer_printf(out, "\n  %zu host%s, ", host_count, host_count == 1 ? "" : "s");
    render_quantity(out, (double)event_count, UNIT_COUNT);
    buffer_append_text(out, " events over ");
    render_quantity(out, (double)capture->span_ps / (double)PS_PER_US, UNIT_US);
    buffer_append_char(out, '\n');
    if (capture->trigger_kind != NULL && strcmp(capture->trigger_kind, "request") != 0) {
        buffer line = {0};
        buffer_printf(&line, "Trigger: %s%s%s%s%s", capture->trigger_kind,
                      capture->trigger_worker[0] == '\0' ? "" : " on ", capture->trigger_worker,
                      capture->trigger_reason[0] == '\0' ? "" : ": ", capture->trigger_reason);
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
    render_verdict_text(out, &report->reached);
    buffer_append_char(out, '\n');
    append_heading(out, report);
    render_text(out, &report->tables, style);
    append_tool_names(out, report->capture);
}

static void write_finding(json_writer *json, const finding *found)
{
    json_write_text(json, "cause", cause_name(found->what));
    json_write_text(json, "host", found->host_name);
    json_write_double(json, "ms_per_step", round(found->ms_per_step * 1e6) / 1e6);
    json_write_double(json, "percent", round(found->percent * 1e4) / 1e4);
    json_write_double(json, "max_speedup", round(ratio_of(100, 100 - found->percent) * 1e4) / 1e4);
    json_write_text(json, "summary", found->summary);
    json_write_text(json, "evidence", found->evidence);
    json_write_text(json, "remedy", found->remedy);
}

static void write_verdict(json_writer *json, const verdict *reached)
{
    json_begin_object(json, "verdict");
    write_finding(json, &reached->findings[0]);
    json_begin_array(json, "causes");
    for (size_t i = 0; i < reached->count; i++) {
        if (reached->findings[i].what < CAUSE_NONE) {
            json_begin_object(json, NULL);
            write_finding(json, &reached->findings[i]);
            json_end_object(json);
        }
    }
    json_end_array(json);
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
    if (capture->trigger_kind == NULL) {
        json_write_text(json, "trigger", NULL);
        return;
    }
    json_begin_object(json, "trigger");
    json_write_text(json, "kind", capture->trigger_kind);
    json_write_text(json, "reason", capture->trigger_reason);
    json_write_text(json, "worker", capture->trigger_worker);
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
    write_verdict(json, &report->reached);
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
