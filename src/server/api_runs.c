/* The routes that list runs and show their tables. */
#include "analysis/diff.h"
#include "base/clock.h"
#include "base/text.h"
#include "server/call.h"
#include "server/replies.h"

#include <inttypes.h>
#include <stdio.h>

/* No page can hold more; `report --format csv` gives them all. */
enum { MAX_ROWS = 250000 };

/* In a bucket each takes a request, so the older captures get their labels in later listings. */
enum { REMOTE_LABELS_READ = 10 };

static stepscope_status write_listed(api_call *call, const logdir_capture *capture,
                                     size_t *reads_left, stepscope_error *error)
{
    json_writer *json = &call->json;
    char stamp[20];
    snprintf(stamp, sizeof stamp, "%" PRIx64, capture->stamp);
    host_names hosts = {0};
    stepscope_status status = loader_list_hosts(capture, &hosts, error);
    json_begin_object(json, NULL);
    json_write_text(json, "run", capture->run);
    json_write_int(json, "time_unix_ms", capture->time_unix_ns / NS_PER_MS);
    json_write_int(json, "bytes", (int64_t)capture->size);
    json_write_int(json, "hosts", (int64_t)hosts.count);
    json_write_text(json, "stamp", stamp);
    run_labels_write(&call->owner->runs.labels, json, capture, reads_left);
    json_end_object(json);
    host_names_release(&hosts);
    return status;
}

stepscope_status api_runs(api_call *call, stepscope_error *error)
{
    logdir_listing listing;
    stepscope_status status = run_cache_list(&call->owner->runs, &listing, error);
    json_begin_object(&call->json, NULL);
    const char *logdir = call->owner->options.logdir;
    store_facts facts;
    json_write_text(&call->json, "logdir", logdir);
    json_write_bool(&call->json, "is_missing",
                    !store_is_remote(logdir) &&
                        store_stat(logdir, &facts, NULL) == STEPSCOPE_NOT_FOUND);
    size_t reads_left = store_is_remote(logdir) ? REMOTE_LABELS_READ : SIZE_MAX;
    json_begin_array(&call->json, "runs");
    for (size_t i = 0; i < listing.count && status == STEPSCOPE_OK; i++) {
        if (logdir_capture_has_profile(&listing.items[i])) {
            status = write_listed(call, &listing.items[i], &reads_left, error);
        }
    }
    json_end_array(&call->json);
    json_end_object(&call->json);
    logdir_listing_release(&listing);
    return status;
}

stepscope_status api_run(api_call *call, stepscope_error *error)
{
    open_run *run = NULL;
    TRY(call_run(call, "run", RUN_AS_STORED, &run, error));
    reply_write_run(&call->json, NULL, &run->capture);
    return STEPSCOPE_OK;
}

stepscope_status api_progress(api_call *call, stepscope_error *error)
{
    uint64_t done_bytes = 0;
    uint64_t total_bytes = 0;
    run_cache_progress(&call->owner->runs, span_of(call_text(call, "run")).data, &done_bytes,
                       &total_bytes);
    json_begin_object(&call->json, NULL);
    json_write_int(&call->json, "done_bytes", (int64_t)done_bytes);
    json_write_int(&call->json, "total_bytes", (int64_t)total_bytes);
    json_end_object(&call->json);
    return buffer_status(&call->body, error);
}

/* Without the parameter, `*out` stays 0, which leaves the rate to the profile. */
static stepscope_status read_rate(api_call *call, const char *name, double *out,
                                  stepscope_error *error)
{
    const char *text = call_text(call, name);
    return text == NULL || (text_to_double(span_of(text), out) && *out > 0)
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_BAD_ARGUMENT,
                           "a peak rate must be a number above 0, not \"%s\"", text);
}

static stepscope_status read_steps(api_call *call, step_range *out, stepscope_error *error)
{
    const char *text = call_text(call, "steps");
    return text == NULL || step_range_parse(text, out)
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_BAD_ARGUMENT,
                           "the steps must be a range such as 10:20, not \"%s\"", text);
}

stepscope_status api_tool(api_call *call, stepscope_error *error)
{
    const char *name = span_of(call_text(call, "tool")).data;
    const tool *which = tool_named(name);
    if (which == NULL) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "no tool is called '%s'", name);
    }
    int64_t limit = MAX_ROWS;
    open_run *run = NULL;
    TRY(call_number(call, "limit", 1, MAX_ROWS, &limit, error));
    TRY(call_run(call, "run", RUN_AS_LOADED, &run, error));
    tool_options options = {.host = call_text(call, "host"),
                            .program = call_text(call, "program"),
                            .sort = call_text(call, "sort"),
                            .limit = (size_t)limit,
                            .thins_steps = true};
    TRY(read_rate(call, "peak_tflops", &options.peak_tflops, error));
    TRY(read_rate(call, "peak_gbps", &options.peak_gb_per_s, error));
    TRY(read_steps(call, &options.steps, error));
    return reply_write_tool(&call->json, NULL, which, &run->capture, &options, error);
}

stepscope_status api_diff(api_call *call, stepscope_error *error)
{
    open_run *before = NULL;
    open_run *after = NULL;
    TRY(call_run(call, "before", RUN_AS_STORED, &before, error));
    TRY(call_run(call, "after", RUN_AS_LOADED, &after, error));
    tool_options options = {.host = call_text(call, "host"), .limit = MAX_ROWS};
    TRY(read_steps(call, &options.steps, error));
    step_change change;
    table_set tables = {0};
    stepscope_status status =
        diff_run(&before->capture, &after->capture, &options, &change, &tables, error);
    if (status == STEPSCOPE_OK) {
        json_begin_object(&call->json, NULL);
        json_write_text(&call->json, "summary", change.summary);
        json_write_double(&call->json, "change_percent", change.percent);
        json_write_double(&call->json, "margin_percent", change.margin_percent);
        reply_write_tables(&call->json, &tables);
        json_end_object(&call->json);
    }
    table_set_release(&tables);
    return status;
}
