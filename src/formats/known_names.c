#include "formats/known_names.h"

#include "formats/xspace_schema.h"
#include "model/op_name.h"
#include "model/pace.h"
#include "model/stacks.h"

#include <ctype.h>
#include <strings.h>

/* In a pattern, a "*" at either end stands for any text. */
static bool matches(span name, const char *pattern)
{
    span wanted = span_of(pattern);
    size_t open_start = pattern[0] == '*';
    size_t open_end = wanted.size > 1 && pattern[wanted.size - 1] == '*';
    wanted = (span){pattern + open_start, wanted.size - open_start - open_end};
    if (name.size < wanted.size || name.size == 0) {
        return false;
    }
    if (open_start && open_end) {
        return memmem(name.data, name.size, wanted.data, wanted.size) != NULL;
    }
    span part = {open_start ? name.data + name.size - wanted.size : name.data,
                 open_start || open_end ? wanted.size : name.size};
    return span_equal(part, wanted);
}

static bool matches_any(span name, const char *const *patterns)
{
    while (*patterns != NULL && !matches(name, *patterns)) {
        patterns++;
    }
    return *patterns != NULL;
}

#define IS_ONE_OF(name, ...) matches_any(name, (const char *const[]){__VA_ARGS__, NULL})

typedef struct name_rule {
    const char *pattern;
    event_role role;
    step_part part;
    framework maker;
    bool blocks_step;
} name_rule;

/* The first match wins. */
static const name_rule HOST_NAMES[] = {
    {"ThreadpoolListener::*", ROLE_BOOKKEEPING, PART_OTHER},
    {"end: *", ROLE_BOOKKEEPING, PART_OTHER},
    {"MemoryAllocation", ROLE_ALLOCATION, PART_OTHER},
    {"MemoryDeallocation", ROLE_ALLOCATION, PART_OTHER},
    {"[memory]", ROLE_ALLOCATION, PART_OTHER},
    {"queued: *", ROLE_BOOKKEEPING, PART_OTHER},
    {PYTHON_GC_SCOPE, ROLE_RUNTIME, PART_OTHER},

    {"IteratorGetNextOp::DoCompute", ROLE_RUNTIME, PART_INPUT, FRAMEWORK_TENSORFLOW, true},
    {"IteratorGetNextAsOptionalOp::DoCompute", ROLE_RUNTIME, PART_INPUT, FRAMEWORK_TENSORFLOW,
     true},
    {"input_wait", ROLE_SCOPE, PART_INPUT, FRAMEWORK_UNKNOWN, true},
    {"Iterator::*", ROLE_DATASET, PART_OTHER, FRAMEWORK_TENSORFLOW},
    {"EagerLocalExecute: __inference__traced_save*", ROLE_RUNTIME, PART_CHECKPOINT},
    {"Eager*", ROLE_RUNTIME, PART_OTHER, FRAMEWORK_TENSORFLOW},
    {"TFE_*", ROLE_RUNTIME, PART_OTHER, FRAMEWORK_TENSORFLOW},
    {"ExecutorState::*", ROLE_RUNTIME, PART_OTHER, FRAMEWORK_TENSORFLOW},
    {"ExecutorDoneCallback", ROLE_RUNTIME, PART_OTHER},
    {"ThenExecuteCallback*", ROLE_RUNTIME, PART_OTHER},
    {"FunctionRun", ROLE_RUNTIME, PART_OTHER},
    {"ParallelFor", ROLE_RUNTIME, PART_OTHER},
    {"MakeIterator::*", ROLE_RUNTIME, PART_OTHER},
    {"convert_to_tensor", ROLE_RUNTIME, PART_OTHER},

    {"PjitFunction(*", ROLE_RUNTIME, PART_OTHER, FRAMEWORK_JAX},
    {"Handle inputs", ROLE_RUNTIME, PART_OTHER},
    {"ParseArguments", ROLE_RUNTIME, PART_OTHER},
    {"DevicePut", ROLE_RUNTIME, PART_OTHER},
    {"backend_compile*", ROLE_RUNTIME, PART_COMPILE, FRAMEWORK_JAX, true},
    {"lower_sharding_computation", ROLE_RUNTIME, PART_COMPILE, FRAMEWORK_JAX, true},
    {"trace_to_jaxpr_dynamic", ROLE_RUNTIME, PART_COMPILE, FRAMEWORK_JAX, true},
    {"XLA::TPU *", ROLE_RUNTIME, PART_COMPILE},
    {"*Client::Compile*", ROLE_RUNTIME, PART_COMPILE, FRAMEWORK_UNKNOWN, true},
    {"*Compiler::RunBackend*", ROLE_RUNTIME, PART_COMPILE, FRAMEWORK_UNKNOWN, true},
    {"*Compiler::RunHloPasses*", ROLE_RUNTIME, PART_COMPILE, FRAMEWORK_UNKNOWN, true},

    {"enumerate(DataLoader)#*", ROLE_RUNTIME, PART_INPUT, FRAMEWORK_PYTORCH},
    {"enumerate(DataPipe)#*", ROLE_RUNTIME, PART_INPUT, FRAMEWORK_PYTORCH},
    {"*IterDataPipe(*", ROLE_RUNTIME, PART_INPUT, FRAMEWORK_PYTORCH},
    {"*IterDataPipe", ROLE_RUNTIME, PART_INPUT, FRAMEWORK_PYTORCH},
    {"Optimizer.*", ROLE_SCOPE, PART_COMPUTE, FRAMEWORK_PYTORCH},
    {"*(dynamo_timed)", ROLE_RUNTIME, PART_COMPILE, FRAMEWORK_PYTORCH, true},
    {"c10d::*", ROLE_OP, PART_COMMUNICATION, FRAMEWORK_PYTORCH},
    {"_c10d_functional::*", ROLE_OP, PART_COMMUNICATION, FRAMEWORK_PYTORCH},
    {"symm_mem::fused_*", ROLE_OP, PART_COMPUTE, FRAMEWORK_PYTORCH},
    {"symm_mem::*", ROLE_OP, PART_COMMUNICATION, FRAMEWORK_PYTORCH},
    {"record_param_comms", ROLE_OP, PART_COMMUNICATION, FRAMEWORK_PYTORCH},
    {"gloo:*", ROLE_RUNTIME, PART_COMMUNICATION},
    {"nccl:*", ROLE_RUNTIME, PART_COMMUNICATION},
};

/* PyTorch's categories, as of 2021 and since. ROLE_SCOPE leaves the decision to the name. */
static const struct {
    const char *pattern;
    event_role role;
} CATEGORIES[] = {
    {"cpu_op", ROLE_OP},
    {"Operator", ROLE_OP},
    {"user_annotation", ROLE_SCOPE},
    {"cpu_instant_event", ROLE_SCOPE},
    {"python_function", ROLE_PYTHON},
    {"*_runtime", ROLE_LAUNCH},
    {"*_driver", ROLE_LAUNCH},
    {"Runtime", ROLE_LAUNCH},
    {"kernel", ROLE_KERNEL},
    {"Kernel", ROLE_KERNEL},
    {"gpu_memcpy", ROLE_COPY},
    {"gpu_memset", ROLE_COPY},
    {"Memcpy", ROLE_COPY},
    {"Memset", ROLE_COPY},
    {"Trace", ROLE_BOOKKEEPING},
    {"gpu_user_annotation", ROLE_BOOKKEEPING},
    {"cuda_sync", ROLE_BOOKKEEPING},
    {"overhead", ROLE_BOOKKEEPING},
};

static event_role role_of_category(span category)
{
    for (size_t i = 0; i < ARRAY_COUNT(CATEGORIES) && category.size > 0; i++) {
        if (matches(category, CATEGORIES[i].pattern)) {
            return CATEGORIES[i].role;
        }
    }
    return ROLE_COUNT;
}

bool known_names_category_is_known(span category)
{
    return role_of_category(category) != ROLE_COUNT;
}

/* "$file.py:12 function" or "dir/file.py(12): function". Libraries are full of functions called
 * "load" and "compile", so one word is not enough here. */
static step_part part_of_frame(span name)
{
    span function = span_after_last(name, ' ');
    if (span_is(function, "__next__") && span_contains(name, "dataloader.py")) {
        return PART_INPUT;
    }
    if (IS_ONE_OF(function, "wrap_next", "wrap_generator") &&
        span_contains(name, "_hook_iterator.py")) {
        return PART_INPUT;
    }
    if (span_is(function, "save") &&
        IS_ONE_OF(name, "*serialization.py*", "*checkpoint*", "*sav*.py*")) {
        return PART_CHECKPOINT;
    }
    if (IS_ONE_OF(function, "backend_compile*", "compile_inner", "lower_sharding_computation",
                  "trace_to_jaxpr_dynamic", "func_graph_from_py_func")) {
        return PART_COMPILE;
    }
    if (IS_ONE_OF(function, "save_checkpoint*", "save_model", "save_weights*", "save_pretrained")) {
        return PART_CHECKPOINT;
    }
    bool is_input = IS_ONE_OF(function, "*_batch") && step_part_of_scope(function) == PART_INPUT;
    return is_input ? PART_INPUT : PART_OTHER;
}

static void classify_graph_op(event_kind *kind, span type)
{
    kind->role = ROLE_OP;
    if (IS_ONE_OF(type, "Collective*", "Nccl*", "Horovod*")) {
        kind->part = PART_COMMUNICATION;
    } else if (IS_ONE_OF(type, "SaveV2", "Save", "SaveSlices", "MergeV2Checkpoints")) {
        kind->part = PART_CHECKPOINT;
    } else if (IS_ONE_OF(type, "IteratorGetNext*", "QueueDequeue*")) {
        kind->part = PART_INPUT;
    } else if (span_is(type, "_XlaCompile")) {
        kind->part = PART_COMPILE;
    } else {
        kind->part = IS_ONE_OF(type, "_Recv", "_Send", "_HostRecv") ? PART_OTHER : PART_COMPUTE;
    }
    kind->blocks_step =
        kind->part == PART_CHECKPOINT || kind->part == PART_INPUT || kind->part == PART_COMPILE;
}

/* By the function's own name and namespaces, in lower case and without underscores. A kernel that
 * also multiplies or copies, and one that a compiler named after its neighbours, is compute. */
static bool is_library_collective(span name)
{
    char letters[256];
    size_t size = 0;
    for (size_t i = 0; i < name.size && size < sizeof letters && name.data[i] != '<'; i++) {
        if (name.data[i] == '(' &&
            !span_starts_with((span){name.data + i, name.size - i}, "(anon")) {
            break;
        }
        letters[size] = (char)tolower((unsigned char)name.data[i]);
        size += name.data[i] != '_';
    }
    span plain = {letters, size};
    return IS_ONE_OF(plain, "*deepep*", "*allreduce*", "*allgather*", "*reducescatter*",
                     "*alltoall*", "*crossdevicereduce*", "*symmetricmemory*", "*multimem*",
                     "*nvshmem*", "*rocshmem*", "*mscclpp*", "*userbuffers*", "*pplx*") &&
           !IS_ONE_OF(plain, "triton*", "*gemm*", "*matmul*", "*copy*", "*layout*");
}

static bool is_collective_kernel(span name, span category)
{
    if (category.size > 0 || span_starts_with(name, "%")) {
        span op = category.size > 0 ? category : (span){name.data + 1, name.size - 1};
        return IS_ONE_OF(op, "all-reduce*", "all-gather*", "reduce-scatter*", "*all-to-all",
                         "all-to-all*", "collective-*", "send*", "recv*");
    }
    return IS_ONE_OF(name, "nccl*", "void nccl*", "rccl*", "hccl*", "msccl*", "all-reduce*",
                     "all-gather*", "reduce-scatter*", "all-to-all*", "collective-*") ||
           is_library_collective(name);
}

void known_names_make_device_work(event_kind *kind, span name, span category)
{
    bool is_copy = (name.size >= 6 && (strncasecmp(name.data, "memcpy", 6) == 0 ||
                                       strncasecmp(name.data, "memset", 6) == 0)) ||
                   IS_ONE_OF(name, "dma*", "CopyDeviceTo*", "CopyHostTo*") ||
                   IS_ONE_OF(category, "copy", "copy-*", "outfeed", "infeed");
    kind->role = is_copy ? ROLE_COPY : ROLE_KERNEL;
    kind->part = span_is(category, "infeed")            ? PART_INPUT
                 : is_copy                              ? PART_OTHER
                 : is_collective_kernel(name, category) ? PART_COMMUNICATION
                                                        : PART_COMPUTE;
    /* These span the ops that they run. */
    if (IS_ONE_OF(category, "while", "conditional", "call") ||
        IS_ONE_OF(name, "event_record", "event_wait", "*Stream Sync", "*Event Sync")) {
        kind->role = ROLE_BOOKKEEPING;
    }
}

static framework classify_by_name(event_kind *kind, span name)
{
    for (size_t i = 0; i < ARRAY_COUNT(HOST_NAMES); i++) {
        const name_rule *rule = &HOST_NAMES[i];
        bool may_match =
            rule->pattern[0] == '*' || (name.size > 0 && rule->pattern[0] == name.data[0]);
        if (may_match && matches(name, rule->pattern)) {
            kind->role = rule->role;
            kind->part = rule->part;
            kind->blocks_step = rule->blocks_step;
            return rule->maker;
        }
    }
    op_name op;
    if (kind->role == ROLE_OP) {
        kind->part = PART_COMPUTE;
    } else if (span_starts_with(name, "$")) {
        kind->role = ROLE_PYTHON;
        kind->part = part_of_frame(name);
    } else if (op_name_split(name, &op)) {
        classify_graph_op(kind, op.type);
    } else if (span_contains(name, "::")) {
        kind->role = ROLE_RUNTIME;
        kind->part = step_part_of_scope(span_after_last(name, ':'));
    } else {
        kind->part = step_part_of_scope(name);
    }
    return FRAMEWORK_UNKNOWN;
}

static framework classify(event_kind *kind, span name, span category)
{
    event_role role = role_of_category(category);
    kind->role = role == ROLE_COUNT ? ROLE_SCOPE : role;
    kind->part = PART_OTHER;
    if (role != ROLE_BOOKKEEPING && span_starts_with(name, "ProfilerStep#")) {
        kind->role = ROLE_SCOPE;
        kind->is_step = true;
        return FRAMEWORK_PYTORCH;
    }
    if (role == ROLE_KERNEL) {
        kind->part = is_collective_kernel(name, SPAN("")) ? PART_COMMUNICATION : PART_COMPUTE;
    } else if (role == ROLE_PYTHON) {
        kind->part = part_of_frame(name);
    } else if (kind->role == ROLE_SCOPE || role == ROLE_OP) {
        framework maker = classify_by_name(kind, name);
        return role == ROLE_OP ? FRAMEWORK_PYTORCH : maker;
    }
    return FRAMEWORK_UNKNOWN;
}

uint32_t known_names_add_kind(host_builder *builder, span name, span category)
{
    host_trace *trace = builder->trace;
    event_kind kind = {.name = names_add(&trace->names, name),
                       .category = names_add(&trace->names, category)};
    framework maker = classify(&kind, name, category);
    /* JAX and PyTorch jobs use tf.data too. */
    if (maker > trace->facts.framework) {
        trace->facts.framework = maker;
    }
    if (name.size > NAME_MAX_BYTES) {
        host_warn(builder, "a name of %zu bytes was cut to %d", name.size, NAME_MAX_BYTES);
    }
    return host_add_kind(builder, kind);
}

static track_role role_on_device(span name)
{
    if (span_starts_with(name, "Stream")) {
        bool only_copies =
            span_contains(name, "(Memcpy") && !IS_ONE_OF(name, "*Compute*", "*Kernel*");
        return only_copies ? TRACK_COPY_STREAM : TRACK_STREAM;
    }
    return span_is(name, "XLA Ops")       ? TRACK_STREAM
           : span_is(name, "XLA Modules") ? TRACK_PROGRAMS
           : span_is(name, "Steps")       ? TRACK_DEVICE_STEPS
                                          : TRACK_DERIVED;
}

void known_names_place_track(host_trace *trace, track *line)
{
    process *owner = &trace->processes.items[line->process];
    span owner_name = names_get(&trace->names, owner->name);
    span name = names_get(&trace->names, line->name);
    line->is_ours |= span_ends_with(name, OUR_TRACK);
    if (span_is(name, XLINE_COUNTERS)) {
        line->role = TRACK_SAMPLES;
    } else if (span_ends_with(name, STACKS_TRACK)) {
        line->role = TRACK_STACKS;
    } else if (span_ends_with(name, DEVICE_QUEUE_TRACK)) {
        line->role = TRACK_DEVICE_QUEUE;
    } else if (span_ends_with(name, EXPORTED_INSTANTS)) {
        line->role = TRACK_INSTANTS;
    } else if (span_ends_with(name, EXPORTED_ASYNC)) {
        line->role = TRACK_ASYNC;
    } else if (span_contains(owner_name, "/device:") && !span_contains(owner_name, "/device:CPU")) {
        owner->device = owner->name;
        line->role = role_on_device(name);
        /* A GPU's line of XLA ops is made from its streams. */
        if (span_is(name, "XLA Ops") && span_contains(owner_name, "GPU")) {
            line->role = TRACK_DERIVED;
        }
    } else if (IS_ONE_OF(name, "tf_data_*", "*: tf_data_*")) {
        line->role = TRACK_INPUT_THREAD;
    }
}

arg_meaning known_names_arg_meaning(span name)
{
    static const struct {
        const char *name;
        arg_meaning meaning;
    } MEANINGS[] = {
        {"step_num", MEANS_STEP},
        {XSTAT_PARTIAL_STEP, MEANS_CUT_STEP},
        {XSTAT_UNFINISHED, MEANS_CUT},
        {XSTAT_BEGAN_EARLIER, MEANS_CUT},
        {"hlo_op", MEANS_XLA_OP},
        {"_p", MEANS_FLOW},
        {"_c", MEANS_FLOW},
        {"correlation_id", MEANS_CORRELATION},
        {"correlation", MEANS_CORRELATION},
        {KINETO_COLLECTIVE, MEANS_COLLECTIVE},
        {"category", MEANS_CATEGORY},
        {"tf_function_call", MEANS_FUNCTION_CALL},
    };
    for (size_t i = 0; i < ARRAY_COUNT(MEANINGS) && name.size > 0; i++) {
        if (name.data[0] == MEANINGS[i].name[0] && span_is(name, MEANINGS[i].name)) {
            return MEANINGS[i].meaning;
        }
    }
    return MEANS_NOTHING;
}

event_marks known_names_marks(arg_meaning meaning, span text)
{
    switch (meaning) {
    case MEANS_STEP:
        return MARK_STEP;
    case MEANS_CUT_STEP:
        return MARK_STEP | MARK_CUT;
    case MEANS_CUT:
        return MARK_CUT;
    case MEANS_XLA_OP:
        return MARK_XLA_OP;
    case MEANS_FLOW:
        return MARK_FLOW;
    case MEANS_CORRELATION:
        return MARK_LAUNCH;
    case MEANS_COLLECTIVE:
        return PART_COMMUNICATION + 1;
    case MEANS_CATEGORY:
        return (event_marks)((step_part_named(text) + 1) % (PART_COUNT + 1));
    case MEANS_FUNCTION_CALL:
        /* A function's name, such as "update", is no guide to what it does. */
        return span_starts_with(text, "traced") ? PART_COMPILE + 1 : PART_OTHER + 1;
    default:
        return 0;
    }
}

void known_names_place_tracks(host_trace *trace, size_t first_track)
{
    for (size_t index = first_track; index < trace->tracks.count; index++) {
        track *line = &trace->tracks.items[index];
        if (line->role != TRACK_THREAD) {
            continue;
        }
        known_names_place_track(trace, line);
        for (uint32_t i = 0; track_is_stream(line) && i < line->count; i++) {
            event_kind *kind = &trace->kinds.items[line->kind[i]];
            if (kind->role != ROLE_KERNEL && kind->role != ROLE_COPY &&
                kind->role != ROLE_BOOKKEEPING) {
                known_names_make_device_work(kind, names_get(&trace->names, kind->name),
                                             names_get(&trace->names, kind->category));
            }
        }
    }
}
