#include "analysis/tool.h"

#include "analysis/tools/tools.h"

#include <stdlib.h>

#define RECORD_STEPS                                                                               \
    "No steps are marked and no event repeats like one. Mark them with STEPSCOPE_STEP() or "       \
    "stepscope.step(), and capture for longer than a few steps."
#define RECORD_DEVICE                                                                              \
    "The profile has no device activity. Capture on a GPU or TPU with the framework's plugin."
#define RECORD_PROGRAMS                                                                            \
    "The profile holds no XLA program. Capture JAX, or TensorFlow with jit_compile=True."

const tool TOOLS[] = {
    {"overview", "Overview", " overview_page ", HAS_STEPS, false, RECORD_STEPS, overview_run},
    {"verdict", "Verdict", "", HAS_EVENTS, false, RECORD_STEPS, verdict_run},
    {"input_pipeline", "Input pipeline", " input_pipeline_analyzer input ", HAS_INPUT, false,
     "Nothing marks the wait for input. Put a scope called \"input\" around it; tf.data and "
     "PyTorch's DataLoader are seen without one.",
     input_pipeline_run},
    {"op_stats", "Op statistics", " framework_op_stats tensorflow_stats ops ", HAS_OPS, false,
     "The profile has no framework ops. Capture with the tensorflow, jax or pytorch plugin.",
     op_stats_run},
    {"events", "Events", "", HAS_EVENTS, false,
     "The profile has no events. Capture while the job is training.", events_run},
    {"call_tree", "Call tree", " tree ", HAS_EVENTS, true,
     "The profile has no events. Capture while the job is training.", call_tree_run},
    {"kernel_stats", "Kernel statistics", " kernels ", HAS_DEVICES, true, RECORD_DEVICE,
     kernel_stats_run},
    {"devices", "Devices", " device ", HAS_DEVICES, false, RECORD_DEVICE, devices_run},
    {"op_profile", "Op profile", " hlo_stats roofline_model roofline ", HAS_OP_COSTS, true,
     "The profile has neither XLA ops nor shapes. Capture JAX, TensorFlow with jit_compile=True, "
     "or PyTorch with record_shapes=True.",
     op_profile_run},
    {"memory_profile", "Memory profile", " memory ", HAS_ALLOCATIONS, true,
     "The profile has no allocations. In PyTorch set profile_memory=True; in TensorFlow on a CPU "
     "set TF_CPU_ALLOCATOR_USE_BFC=true; in C call stepscope_allocation().",
     memory_profile_run},
    {"memory_viewer", "Memory viewer", "", HAS_PROGRAMS, true, RECORD_PROGRAMS, memory_viewer_run},
    {"graph", "XLA instructions", " graph_viewer hlo ", HAS_PROGRAMS, true, RECORD_PROGRAMS,
     graph_run},
    {"pod_viewer", "Pod viewer", " pod ", HAS_STEPS, false, RECORD_STEPS, pod_viewer_run},
    {"counters", "Counters", "", HAS_COUNTERS, false,
     "The profile has no counters. Captures by stepscope sample the host; add your own with "
     "stepscope_counter().",
     counters_run},
    {"chart", "Chart", " google_chart_demo ", 0, false,
     "Only an old google_chart_demo.json file has this.", NULL},
    {NULL},
};

const tool *tool_named(const char *name)
{
    char spaced[64] = " ";
    size_t size = strlen(name);
    if (size == 0 || size + 3 > sizeof spaced || strchr(name, ' ') != NULL) {
        return NULL;
    }
    for (size_t i = 0; i < size; i++) {
        spaced[i + 1] = name[i] == '-' ? '_' : name[i];
    }
    spaced[size + 1] = ' ';
    for (const tool *which = TOOLS; which->name != NULL; which++) {
        if (span_is((span){spaced + 1, size}, which->name) ||
            strstr(which->aliases, spaced) != NULL) {
            return which;
        }
    }
    return NULL;
}

static bool saved_serves(const saved_result *saved, const tool *which)
{
    if (saved->programs != NULL) {
        return which->needs == HAS_PROGRAMS;
    }
    bool has_rows = false;
    for (size_t i = 0; i < saved->tables.tables.count; i++) {
        has_rows |= saved->tables.tables.items[i]->row_count > 0;
    }
    return has_rows && strcmp(saved->tool, which->name) == 0;
}

bool tool_has_data(const tool *which, const profile *capture)
{
    bool found = false;
    for (size_t i = 0; i < capture->hosts.count; i++) {
        found |= (capture->hosts.items[i].summary.content & which->needs) != 0;
    }
    for (size_t i = 0; i < capture->saved.count; i++) {
        found |= saved_serves(capture->saved.items[i], which);
    }
    return found;
}

static bool is_wanted(const tool_options *options, const char *host_name)
{
    return options->host == NULL || strcmp(options->host, host_name) == 0;
}

static stepscope_status refuse_host(const profile *capture, const char *name,
                                    stepscope_error *error)
{
    buffer known = {0};
    for (size_t i = 0; i < capture->hosts.count && known.size < 600; i++) {
        buffer_list_add(&known, ", ", span_of(capture->hosts.items[i].name));
    }
    error_write(error, STEPSCOPE_BAD_ARGUMENT, "no host is called \"%s\"; the hosts are: %s", name,
                buffer_text(&known));
    buffer_release(&known);
    return STEPSCOPE_BAD_ARGUMENT;
}

static stepscope_status narrow_hosts(tool_input *input, stepscope_error *error)
{
    step_range range = input->options->steps;
    if (!array_reserve(&input->narrowed, input->hosts.count)) {
        return error_no_memory(error);
    }
    bool has_step = false;
    for (size_t i = 0; i < input->hosts.count; i++) {
        host_view *view = &input->hosts.items[i];
        if (view->events == NULL) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "a range of steps needs the profile itself, not its summary");
        }
        host_summary *narrowed = &input->narrowed.items[input->narrowed.count++];
        TRY(host_summarize(view->events, range, narrowed, error));
        view->window = window_of_steps(view->summary, range);
        view->summary = narrowed;
        has_step |= narrowed->steps.count > 0;
    }
    return has_step ? STEPSCOPE_OK
                    : error_set(error, STEPSCOPE_BAD_ARGUMENT,
                                "no step has a number in that range; the overview tool lists them");
}

stepscope_status tool_input_make(tool_input *input, const profile *capture,
                                 const tool_options *options, stepscope_error *error)
{
    *input = (tool_input){.capture = capture, .options = options};
    for (size_t i = 0; i < capture->hosts.count; i++) {
        const profile_host *one = &capture->hosts.items[i];
        host_view view = {one->name, &one->summary, one->events, ALL_TIME, one->shift_ps};
        if (is_wanted(options, one->name) && !array_push(&input->hosts, view)) {
            return error_no_memory(error);
        }
    }
    bool found = input->hosts.count > 0 || options->host == NULL;
    for (size_t i = 0; i < capture->saved.count; i++) {
        found |= is_wanted(options, capture->saved.items[i]->host_name);
    }
    if (!found) {
        return refuse_host(capture, options->host, error);
    }
    return options->steps.is_set ? narrow_hosts(input, error) : STEPSCOPE_OK;
}

void tool_input_release(tool_input *input)
{
    for (size_t i = 0; i < input->narrowed.count; i++) {
        host_summary_release(&input->narrowed.items[i]);
    }
    free(input->narrowed.items);
    free(input->hosts.items);
    *input = (tool_input){0};
}

bool tool_append_saved(const char *name, const tool_input *input, table_set *out)
{
    bool found = false;
    for (size_t i = 0; i < input->capture->saved.count && !input->options->steps.is_set; i++) {
        const saved_result *saved = input->capture->saved.items[i];
        if (saved->programs == NULL && strcmp(saved->tool, name) == 0 &&
            is_wanted(input->options, saved->host_name)) {
            table_set_append(out, &saved->tables);
            found = true;
        }
    }
    return found;
}

static stepscope_status choose_table(table_set *out, const char *name, stepscope_error *error)
{
    table *chosen = table_set_find(out, name);
    buffer known = {0};
    for (size_t i = 0; i < out->tables.count; i++) {
        table *other = out->tables.items[i];
        buffer_list_add(&known, ", ", span_of(other->name));
        if (chosen != NULL && other != chosen) {
            column_release(&other->cells);
            free(other);
        }
    }
    if (chosen == NULL) {
        error_write(error, STEPSCOPE_BAD_ARGUMENT, "no table is called \"%s\"; the tables are: %s",
                    name, buffer_text(&known));
    } else {
        out->tables.items[0] = chosen;
        out->tables.count = 1;
    }
    buffer_release(&known);
    return chosen == NULL ? STEPSCOPE_BAD_ARGUMENT : STEPSCOPE_OK;
}

static stepscope_status sort_tables(table_set *out, const char *sort, stepscope_error *error)
{
    bool reversed = sort[0] == '-';
    const char *key = sort + reversed;
    bool found = false;
    for (size_t i = 0; i < out->tables.count; i++) {
        table *rows = out->tables.items[i];
        uint32_t column = table_column_index(rows, key);
        if (column != NO_INDEX) {
            table_unit unit = rows->columns[column].unit;
            table_sort(rows, key, (unit != UNIT_TEXT && unit != UNIT_ID) != reversed);
            found = true;
        }
    }
    if (found) {
        return STEPSCOPE_OK;
    }
    buffer known = {0};
    for (const table_column *column = out->tables.items[0]->columns; column->key != NULL;
         column++) {
        buffer_list_add(&known, ", ", span_of(column->key));
    }
    error_write(error, STEPSCOPE_BAD_ARGUMENT, "no column is called \"%s\"; the columns are: %s",
                key, buffer_text(&known));
    buffer_release(&known);
    return STEPSCOPE_BAD_ARGUMENT;
}

stepscope_status tool_arrange(table_set *out, const tool_options *options, stepscope_error *error)
{
    TRY(table_set_status(out, error));
    if (options->table != NULL && out->tables.count > 0) {
        TRY(choose_table(out, options->table, error));
    }
    if (options->sort != NULL && out->tables.count > 0) {
        TRY(sort_tables(out, options->sort, error));
    }
    for (size_t i = 0; i < out->tables.count; i++) {
        if (options->filter != NULL) {
            table_filter(out->tables.items[i], options->filter);
        }
        table_keep_first(out->tables.items[i], options->limit > 0 ? options->limit : SIZE_MAX);
    }
    return table_set_status(out, error);
}

static stepscope_status run_on_input(const tool *which, const tool_input *input, table_set *out,
                                     stepscope_error *error)
{
    if (tool_append_saved(which->name, input, out) && out->tables.count > 0) {
        return STEPSCOPE_OK;
    }
    bool has_data = which->needs == HAS_PROGRAMS && tool_has_data(which, input->capture);
    FOR_EACH_HOST(view, input)
    {
        has_data |= (view->summary->content & which->needs) != 0;
        if (which->reads_events && view->events == NULL) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "the tool %s needs the profile itself, not its summary", which->name);
        }
    }
    if (has_data || which->run == verdict_run) {
        TRY(which->run(input, out, error));
    }
    out->not_measured = out->tables.count == 0 ? which->how_to_record : NULL;
    return STEPSCOPE_OK;
}

stepscope_status tool_run(const tool *which, const profile *capture, const tool_options *options,
                          table_set *out, stepscope_error *error)
{
    tool_input input;
    stepscope_status status = tool_input_make(&input, capture, options, error);
    if (status == STEPSCOPE_OK) {
        status = run_on_input(which, &input, out, error);
    }
    tool_input_release(&input);
    return status == STEPSCOPE_OK ? tool_arrange(out, options, error) : status;
}
