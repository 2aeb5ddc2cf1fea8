/* Times the timeline's viewport query, JSON included, on every row of a profile.
 *
 *     viewport PATH WINDOW_US...      none is taken wider than the capture
 *
 * Prints one JSON object. Each window is tried at many places, so that the caches are cold. */
#include "base/clock.h"
#include "loader/loader.h"
#include "server/replies.h"
#include "server/timeline/timeline.h"

#include <stdio.h>
#include <stdlib.h>

enum { GRAINS = 600, QUERIES = 101 };

static stepscope_status time_window_of(timeline *layout, int64_t length_ps, json_writer *json,
                                       stepscope_error *error)
{
    int64_t slack_ps = layout->capture->span_ps - length_ps;
    size_t most_bytes = 0;
    stepscope_status status = STEPSCOPE_OK;
    json_begin_object(json, NULL);
    json_begin_array(json, "ms");
    for (int64_t i = 0; i < QUERIES && status == STEPSCOPE_OK; i++) {
        int64_t begin_ps = slack_ps / QUERIES * (i * 37 % QUERIES);
        timeline_view view = {.window = {begin_ps, begin_ps + length_ps, length_ps / GRAINS}};
        buffer reply = {0};
        int64_t start_ns = clock_monotonic_ns();
        status = timeline_write_view(&(json_writer){&reply}, NULL, layout, &view, error);
        json_write_double(json, NULL, (double)(clock_monotonic_ns() - start_ns) / 1e6);
        most_bytes = MAX_OF(most_bytes, reply.size);
        buffer_release(&reply);
    }
    json_end_array(json);
    json_write_int(json, "bytes", (int64_t)most_bytes);
    json_end_object(json);
    return status;
}

static stepscope_status measure(const profile *capture, timeline *layout, char **windows_us,
                                json_writer *json, stepscope_error *error)
{
    int64_t start_ns = clock_monotonic_ns();
    TRY(timeline_build(capture, layout, error));
    json_begin_object(json, NULL);
    json_write_double(json, "index_ms", (double)(clock_monotonic_ns() - start_ns) / 1e6);
    json_write_int(json, "events", (int64_t)profile_event_count(capture));
    json_begin_array(json, "windows");
    for (; *windows_us != NULL; windows_us++) {
        int64_t length_ps = strtoll(*windows_us, NULL, 10) * PS_PER_US;
        TRY(time_window_of(layout, MIN_OF(length_ps, capture->span_ps), json, error));
    }
    json_end_array(json);
    json_end_object(json);
    return buffer_status(json->out, error);
}

int main(int count, char **arguments)
{
    if (count < 3) {
        fputs("usage: viewport PATH WINDOW_US...\n", stderr);
        return 2;
    }
    profile capture;
    timeline layout = {0};
    buffer out = {0};
    stepscope_error error;
    loader_options options = {.with_events = true, .without_cache = true};
    bool done =
        loader_open(arguments[1], &options, &capture, &error) == STEPSCOPE_OK &&
        measure(&capture, &layout, arguments + 2, &(json_writer){&out}, &error) == STEPSCOPE_OK;
    fprintf(done ? stdout : stderr, "%s\n", done ? buffer_text(&out) : error.message);
    buffer_release(&out);
    timeline_release(&layout);
    profile_release(&capture);
    return !done;
}
