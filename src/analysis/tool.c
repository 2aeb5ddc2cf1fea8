#include "analysis/tool.h"

#include "analysis/common/tool_arrange.h"
#include "analysis/tools/tools.h"
#include "analysis/verdict/verdict.h"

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
    {"stacks", "Python stacks", " python flame ", HAS_STACKS, false,
     "The profile has no Python stacks. Captures of a Python job have them, under `stepscope run` "
     "or `stepscope attach`; if not, `report` and `stepscope doctor` say why.",
     stacks_run},
    {"kernel_stats", "Kernel statistics", " kernels ", HAS_DEVICES, true, RECORD_DEVICE,
     kernel_stats_run},
    {"devices", "Devices", " device ", HAS_DEVICES, false, RECORD_DEVICE, devices_run},
    {"gpu", "GPU", " gpus ", HAS_GPU_COUNTERS, false,
     "The profile has no GPU counters. Captures by stepscope have them on NVIDIA's cards; if not, "
     "`stepscope doctor` says why.",
     gpu_run},
    {"op_profile", "Op profile", " hlo_stats roofline_model roofline ", HAS_OP_COSTS, true,
     "The profile has neither XLA ops nor shapes. Capture JAX, TensorFlow with jit_compile=True, "
     "or PyTorch with --record-shapes (record_shapes=True in code).",
     op_profile_run},
    {"memory_profile", "Memory profile", " memory ", HAS_ALLOCATIONS, true,
     "The profile has no allocations. In PyTorch capture with --profile-memory; in TensorFlow on a "
     "CPU set TF_CPU_ALLOCATOR_USE_BFC=true; in C call stepscope_allocation(). JAX records none on "
     "a CPU.",
     memory_profile_run},
    {"memory_viewer", "Memory viewer", "", HAS_PROGRAMS, true, RECORD_PROGRAMS, memory_viewer_run},
    {"graph", "XLA instructions", " graph_viewer hlo ", HAS_PROGRAMS, true, RECORD_PROGRAMS,
     graph_run},
    {"critical_path", "Critical path", " path ", HAS_STEPS, true, RECORD_STEPS, critical_path_run},
    {"pod_viewer", "Pod viewer", " pod ", HAS_STEPS, false, RECORD_STEPS, pod_viewer_run},
    {"collectives", "Collectives", " comm ", HAS_COLLECTIVES, false,
     "The profile has no collectives. Capture a job of several ranks; JAX's and TensorFlow's show "
     "only in a capture with ops.",
     collectives_run},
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

static bool ready_serves(const ready_result *ready, const tool *which)
{
    if (ready->programs != NULL) {
        return which->needs == HAS_PROGRAMS;
    }
    bool has_rows = false;
    for (size_t i = 0; i < ready->tables.tables.count; i++) {
        has_rows |= ready->tables.tables.items[i]->row_count > 0;
    }
    return has_rows && strcmp(ready->tool, which->name) == 0;
}

bool tool_has_data(const tool *which, const profile *capture)
{
    bool found = which->run == verdict_run && profile_failure(capture) != NULL;
    for (size_t i = 0; i < capture->hosts.count; i++) {
        found |= (capture->hosts.items[i].summary.content & which->needs) != 0;
    }
    for (size_t i = 0; i < capture->ready.count; i++) {
        found |= ready_serves(capture->ready.items[i], which);
    }
    return found;
}

/* One host's own steps may look healthy while it holds up all the others. */
static stepscope_status run_on_all_hosts(const tool *which, const tool_input *input, table_set *out,
                                         stepscope_error *error)
{
    tool_options options = *input->options;
    options.host = NULL;
    tool_input all;
    stepscope_status status = tool_input_make(&all, input->capture, &options, error);
    if (status == STEPSCOPE_OK) {
        status = which->run(&all, out, error);
        table_set_note(out, "The verdict is that of all %zu hosts, since each holds up the others.",
                       all.hosts.count);
    }
    tool_input_release(&all);
    return status;
}

stepscope_status tool_run_on(const tool *which, const tool_input *input, table_set *out,
                             stepscope_error *error)
{
    if (tool_append_ready(which->name, input, out) && out->tables.count > 0) {
        return STEPSCOPE_OK;
    }
    bool has_data = which->needs == HAS_PROGRAMS && tool_has_data(which, input->capture);
    FOR_EACH_HOST(view, input)
    {
        has_data |= (view->summary->content & which->needs) != 0;
        if (which->reads_events && view->trace == NULL) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "the tool %s needs the profile itself, not its summary", which->name);
        }
    }
    if (which->run == verdict_run && input->hosts.count < input->capture->hosts.count) {
        TRY(run_on_all_hosts(which, input, out, error));
    } else if (has_data || which->run == verdict_run) {
        TRY(which->run(input, out, error));
    }
    if (out->tables.count == 0 && out->not_measured == NULL) {
        out->not_measured = which->how_to_record;
    }
    return STEPSCOPE_OK;
}

stepscope_status tool_run(const tool *which, const profile *capture, const tool_options *options,
                          table_set *out, stepscope_error *error)
{
    tool_input input;
    stepscope_status status = tool_input_make(&input, capture, options, error);
    if (status == STEPSCOPE_OK) {
        status = tool_run_on(which, &input, out, error);
    }
    tool_input_release(&input);
    return status == STEPSCOPE_OK ? tool_arrange(out, options, error) : status;
}
