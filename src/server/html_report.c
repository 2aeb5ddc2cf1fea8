#include "server/html_report.h"

#include "server/page.h"
#include "server/replies.h"
#include "server/timeline/timeline.h"
#include "store/store.h"

#include <stdlib.h>

/* These keep the file small enough to send. */
enum { TABLE_ROWS = 10000, HOSTS_SHOWN_APART = 4, TIMELINE_BOXES = 150000, COARSEST_GRAINS = 100 };

static stepscope_status write_tools(json_writer *json, const profile *capture,
                                    const tool_options *options, stepscope_error *error)
{
    json_begin_object(json, NULL);
    json_write_text(json, "host", span_of(options->host).data);
    for (const tool *which = TOOLS; which->name != NULL; which++) {
        if (tool_has_data(which, capture)) {
            TRY(reply_write_tool(json, which->name, which, capture, options, error));
        }
    }
    json_end_object(json);
    return STEPSCOPE_OK;
}

static void count_box(void *context, const zoom_box *box)
{
    (void)box;
    ++*(size_t *)context;
}

static size_t count_boxes(const timeline *layout, int64_t grain_ps)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->tracks.count && count <= TIMELINE_BOXES; i++) {
        const zoom_track *zoom = &layout->tracks.items[i].zoom;
        for (size_t row = 0; row < zoom->rows.count; row++) {
            zoom_row_query(&zoom->rows.items[row], (zoom_window){INT64_MIN, INT64_MAX, grain_ps},
                           count_box, &count);
        }
    }
    return count;
}

/* 0 if every event fits. */
static int64_t finest_grain_ps(const timeline *layout)
{
    int64_t grain_ps = layout->capture->span_ps / COARSEST_GRAINS;
    while (grain_ps > 0 && count_boxes(layout, grain_ps / 2) <= TIMELINE_BOXES) {
        grain_ps /= 2;
    }
    return grain_ps;
}

static stepscope_status write_timeline(json_writer *json, const profile *capture,
                                       stepscope_error *error)
{
    timeline layout;
    stepscope_status status = timeline_build(capture, &layout, error);
    if (status == STEPSCOPE_OK) {
        timeline_view everything = {.window = {0, capture->span_ps, finest_grain_ps(&layout)},
                                    .keeps_grain = true};
        json_write_int(json, "grain_ps", everything.window.grain_ps);
        timeline_write_tracks(json, "tracks", &layout);
        status = timeline_write_view(json, "view", &layout, &everything, error);
    }
    timeline_release(&layout);
    return status;
}

/* Files in the folder that was asked for are the run ".", which tells a reader nothing. */
static void write_title(json_writer *json, const profile *capture)
{
    char *real = store_is_remote(capture->path) ? NULL : realpath(capture->path, NULL);
    span path = span_without_end_slashes(span_of(real != NULL ? real : capture->path));
    json_write_span(json, "title",
                    capture->name != NULL            ? span_of(capture->name)
                    : strcmp(capture->run, ".") == 0 ? span_after_last(path, '/')
                                                     : span_of(capture->run));
    free(real);
}

static void write_steps(json_writer *json, step_range range)
{
    if (range.is_set) {
        json_begin_object(json, "steps");
        if (range.first != INT64_MIN) {
            json_write_int(json, "first", range.first);
        }
        if (range.last != INT64_MAX) {
            json_write_int(json, "last", range.last);
        }
        json_end_object(json);
    }
}

static stepscope_status write_data(json_writer *json, const profile *capture, const char *first,
                                   const tool_options *given, stepscope_error *error)
{
    tool_options options = {.host = given->host,
                            .steps = given->steps,
                            .program = given->program,
                            .peak_tflops = given->peak_tflops,
                            .peak_gb_per_s = given->peak_gb_per_s,
                            .limit = given->limit > 0 ? given->limit : TABLE_ROWS,
                            .thins_steps = true};
    json_begin_object(json, NULL);
    json_write_text(json, "first_view", first);
    write_title(json, capture);
    write_steps(json, given->steps);
    reply_write_run(json, "run", capture);
    json_begin_array(json, "tools");
    TRY(write_tools(json, capture, &options, error));
    size_t count = given->host == NULL ? capture->hosts.count : 0;
    for (size_t i = 0; i < count && count > 1 && count <= HOSTS_SHOWN_APART; i++) {
        options.host = capture->hosts.items[i].name;
        TRY(write_tools(json, capture, &options, error));
    }
    json_end_array(json);
    TRY(write_timeline(json, capture, error));
    json_end_object(json);
    return STEPSCOPE_OK;
}

stepscope_status html_report_write(const profile *capture, const char *first,
                                   const tool_options *options, buffer *out, stepscope_error *error)
{
    span page = page_html();
    const char *mark = strstr(page.data, PAGE_DATA_MARK);
    buffer_append(out, page.data, (size_t)(mark - page.data));
    buffer_append_text(out, "<script type=\"application/json\" id=\"report\">");
    TRY(write_data(&(json_writer){out}, capture, first, options, error));
    buffer_append_text(out, "</script>");
    buffer_append_text(out, mark + strlen(PAGE_DATA_MARK));
    return buffer_status(out, error);
}
