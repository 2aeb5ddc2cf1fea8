/* The routes of TensorBoard's Profile plugin, for scripts that were written for it or for XProf. */
#include "render/render.h"
#include "server/call.h"
#include "server/replies.h"
#include "server/tensorboard_shapes.h"
#include "server/tensorboard_trace.h"

#include <stdlib.h>

#define ALL_HOSTS "ALL_HOSTS"
#define TEXT_TYPE "text/plain; charset=utf-8"

typedef enum host_choice { EACH_HOST = 1, HOSTS_TOGETHER = 2 } host_choice;

typedef struct tensorboard_tool {
    const char *name;
    const char *sources[4];   /* Our tools. The first decides whether there is data. */
    tensorboard_shape *shape; /* NULL for the trace. */
    unsigned hosts;           /* host_choice bits. */
} tensorboard_tool;

static const tensorboard_tool TENSORBOARD_TOOLS[] = {
    {"overview_page", {"overview", "verdict", "op_stats"}, shape_overview, HOSTS_TOGETHER},
    {"trace_viewer", {"events"}, NULL, EACH_HOST},
    {"graph_viewer", {"graph"}, shape_own_tables, EACH_HOST},
    {"op_profile", {"op_profile"}, shape_op_profile, EACH_HOST},
    {"input_pipeline_analyzer",
     {"input_pipeline", "verdict"},
     shape_input_pipeline,
     EACH_HOST | HOSTS_TOGETHER},
    {"kernel_stats", {"kernel_stats"}, shape_kernel_stats, EACH_HOST | HOSTS_TOGETHER},
    {"memory_profile", {"memory_profile"}, shape_memory_profile, EACH_HOST},
    {"memory_viewer", {"memory_viewer"}, shape_own_tables, EACH_HOST},
    {"roofline_model", {"op_profile"}, shape_own_tables, EACH_HOST},
    {"pod_viewer", {"pod_viewer"}, shape_own_tables, HOSTS_TOGETHER},
    {"framework_op_stats", {"op_stats"}, shape_op_stats, EACH_HOST | HOSTS_TOGETHER},
    {"hlo_stats", {"op_profile"}, shape_hlo_stats, EACH_HOST},
    {"google_chart_demo", {"chart"}, shape_own_tables, EACH_HOST},
};

/* Old names end in a mark of where the data came from. NULL if there is no such tool. */
static const tensorboard_tool *tool_of(api_call *call)
{
    span name = span_of(call_text(call, "tag"));
    name.size -= name.size > 0 && strchr("^@#", name.data[name.size - 1]) != NULL;
    name = span_is(name, "tensorflow_stats") ? SPAN("framework_op_stats") : name;
    for (size_t i = 0; i < ARRAY_COUNT(TENSORBOARD_TOOLS); i++) {
        if (span_is(name, TENSORBOARD_TOOLS[i].name)) {
            return &TENSORBOARD_TOOLS[i];
        }
    }
    return NULL;
}

static int by_falling_name(const void *left, const void *right)
{
    return strcmp(((const logdir_capture *)right)->run, ((const logdir_capture *)left)->run);
}

static stepscope_status list_runs(api_call *call, logdir_listing *out, stepscope_error *error)
{
    TRY(run_cache_list(&call->owner->runs, out, error));
    if (out->count > 0) {
        qsort(out->items, out->count, sizeof *out->items, by_falling_name);
    }
    return STEPSCOPE_OK;
}

stepscope_status tensorboard_runs(api_call *call, stepscope_error *error)
{
    logdir_listing listing;
    stepscope_status status = list_runs(call, &listing, error);
    json_begin_array(&call->json, NULL);
    for (size_t i = 0; i < listing.count; i++) {
        json_write_text(&call->json, NULL, listing.items[i].run);
    }
    json_end_array(&call->json);
    logdir_listing_release(&listing);
    return status;
}

/* Summaries are enough. A run that cannot be read has no tools. */
static void write_tools(json_writer *json, const char *key, const logdir_capture *files)
{
    profile capture = {0};
    bool is_read = loader_load(files, &(loader_options){0}, &capture, NULL) == STEPSCOPE_OK;
    json_begin_array(json, key);
    for (size_t i = 0; i < ARRAY_COUNT(TENSORBOARD_TOOLS) && is_read; i++) {
        if (tool_has_data(tool_named(TENSORBOARD_TOOLS[i].sources[0]), &capture)) {
            json_write_text(json, NULL, TENSORBOARD_TOOLS[i].name);
        }
    }
    json_end_array(json);
    profile_release(&capture);
}

stepscope_status tensorboard_run_tools(api_call *call, stepscope_error *error)
{
    logdir_capture files = {0};
    TRY(run_cache_find(&call->owner->runs, span_of(call_text(call, "run")).data, &files, error));
    write_tools(&call->json, NULL, &files);
    logdir_capture_release(&files);
    return STEPSCOPE_OK;
}

stepscope_status tensorboard_tools(api_call *call, stepscope_error *error)
{
    logdir_listing listing;
    stepscope_status status = list_runs(call, &listing, error);
    json_begin_object(&call->json, NULL);
    for (size_t i = 0; i < listing.count; i++) {
        write_tools(&call->json, listing.items[i].run, &listing.items[i]);
    }
    json_end_object(&call->json);
    logdir_listing_release(&listing);
    return status;
}

static void write_host(json_writer *json, const char *name)
{
    json_begin_object(json, NULL);
    json_write_text(json, "hostname", name);
    json_end_object(json);
}

stepscope_status tensorboard_hosts(api_call *call, stepscope_error *error)
{
    const tensorboard_tool *which = tool_of(call);
    unsigned choices = which == NULL ? EACH_HOST : which->hosts;
    logdir_capture files = {0};
    host_names hosts = {0};
    TRY(run_cache_find(&call->owner->runs, span_of(call_text(call, "run")).data, &files, error));
    stepscope_status status = loader_list_hosts(&files, &hosts, error);
    json_begin_array(&call->json, NULL);
    if (hosts.count > 1 && (choices & HOSTS_TOGETHER) != 0) {
        write_host(&call->json, ALL_HOSTS);
    }
    for (size_t i = 0; i < hosts.count && (hosts.count == 1 || (choices & EACH_HOST) != 0); i++) {
        write_host(&call->json, hosts.items[i]);
    }
    json_end_array(&call->json);
    host_names_release(&hosts);
    logdir_capture_release(&files);
    return status;
}

stepscope_status tensorboard_module_list(api_call *call, stepscope_error *error)
{
    open_run *run = NULL;
    name_table names = {0};
    TRY(call_run(call, "run", RUN_AS_STORED, &run, error));
    profile_list_programs(&run->capture, &names);
    for (name_id i = 1; i < names_count(&names); i++) {
        buffer_list_add(&call->body, ",", names_get(&names, i));
    }
    call->body.failed |= names.failed;
    call->content_type = TEXT_TYPE;
    names_release(&names);
    return STEPSCOPE_OK;
}

stepscope_status tensorboard_version(api_call *call, stepscope_error *error)
{
    buffer_append_text(&call->body, STEPSCOPE_VERSION);
    call->content_type = TEXT_TYPE;
    return buffer_status(&call->body, error);
}

static stepscope_status gather(const tensorboard_tool *which, const profile *capture,
                               const tool_options *options, table_set *out, stepscope_error *error)
{
    stepscope_status status = STEPSCOPE_OK;
    for (size_t i = 0; which->sources[i] != NULL && status == STEPSCOPE_OK; i++) {
        table_set part = {0};
        status = tool_run(tool_named(which->sources[i]), capture, options, &part, error);
        table_set_append(out, &part);
        table_set_release(&part);
    }
    if (status == STEPSCOPE_BAD_ARGUMENT) {
        return STEPSCOPE_NOT_FOUND; /* No such host or module, as the message says. */
    }
    TRY(status);
    return out->tables.count == 0 ? error_set(error, STEPSCOPE_NOT_FOUND, "No Data")
                                  : table_set_status(out, error);
}

static stepscope_status write_data(api_call *call, bool as_csv, stepscope_error *error)
{
    const tensorboard_tool *which = tool_of(call);
    if (which == NULL) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "No Data");
    }
    open_run *run = NULL;
    TRY(call_run(call, "run", RUN_AS_STORED, &run, error));
    tool_options options = {.host = call_text(call, "host"),
                            .program = call_text(call, "module_name")};
    options.host = span_is(span_of(options.host), ALL_HOSTS) ? NULL : options.host;
    if (which->shape == NULL) {
        const char *several = call_text(call, "hosts");
        return as_csv ? error_set(error, STEPSCOPE_BAD_ARGUMENT, "a trace is not a table")
                      : tensorboard_write_trace(call, &run->capture,
                                                several ? several : options.host, error);
    }
    table_set tables = {0};
    stepscope_status status = gather(which, &run->capture, &options, &tables, error);
    if (status == STEPSCOPE_OK && as_csv) {
        render_csv(&call->body, tables.tables.items[0]);
        call->content_type = "text/csv; charset=utf-8";
        call->disposition = "attachment; filename=\"profile.csv\"";
    } else if (status == STEPSCOPE_OK) {
        which->shape(&call->json, &tables);
    }
    table_set_release(&tables);
    return status;
}

stepscope_status tensorboard_data(api_call *call, stepscope_error *error)
{
    return write_data(call, span_contains(span_of(call_text(call, "tqx")), "out:csv"), error);
}

stepscope_status tensorboard_data_csv(api_call *call, stepscope_error *error)
{
    return write_data(call, true, error);
}
