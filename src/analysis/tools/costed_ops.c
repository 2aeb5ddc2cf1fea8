#include "analysis/tools/costed_ops.h"

#include "analysis/common/event_identity.h"
#include "analysis/summary/totals.h"
#include "base/text.h"
#include "model/gpu/peaks.h"
#include "model/order.h"

#include <inttypes.h>
#include <stdio.h>

/* A program is called "module(id)", and an op may give either part or both. */
static uint64_t program_key(span module, span id)
{
    return id_mix(name_hash(module), name_hash(id));
}

static bool map_programs(const host_trace *trace, id_map *out)
{
    bool done = true;
    for (uint32_t i = 0; i < trace->programs.count && done; i++) {
        span name = names_get(&trace->names, trace->programs.items[i].name);
        span id = span_after_last(name, '(');
        span module = span_take_until(&name, '(');
        done = id_map_put(out, program_key(module, id), i) &&
               id_map_put(out, program_key(SPAN(""), id), i) &&
               id_map_put(out, program_key(module, SPAN("")), i);
    }
    return done;
}

static const xla_program *find_program(const profiling *work, span module, const arg *id)
{
    char ending[32] = "";
    if (id != NULL) {
        snprintf(ending, sizeof ending, "%" PRIu64 ")", (uint64_t)id->integer);
    }
    uint32_t found = id_map_get(&work->programs, program_key(module, span_of(ending)));
    found = found != NO_INDEX ? found : id_map_get(&work->programs, program_key(module, SPAN("")));
    return found == NO_INDEX ? NULL : &work->view->trace->programs.items[found];
}

static void describe_xla_op(profiling *work, costed_op *op, span instruction)
{
    const arg_list *args = &work->args;
    span category = args_text(args, "hlo_category");
    op->each = (op_cost){args_real(args, "flops", NAN), args_real(args, "bytes_accessed", NAN)};
    span stem = op_name_is_command_buffer(args_text(args, "hlo_op")) ? SPAN("command_buffer")
                                                                     : op_name_stem(instruction);
    op->category = names_add(&work->texts, category.size > 0 ? category : stem);
    span tf_op = args_text(args, "tf_op");
    op->op =
        names_add(&work->texts, op_name_is_placeholder(tf_op) ? args_text(args, "name") : tf_op);
    op->is_estimate = isnan(op->each.flops);
    /* Both halves of a pair state the whole cost. */
    bool is_end = span_ends_with(category, "-done") || span_ends_with(category, "-update");
    op->is_async = is_end || span_ends_with(category, "-start");
    op->each = is_end ? (op_cost){NAN, NAN} : op->each;
    op->trace = work->view->trace;
    op->program = find_program(work, args_text(args, "hlo_module"), args_find(args, "program_id"));
    if (op->program != NULL) {
        op->program_name = names_add(&work->texts, names_get(&op->trace->names, op->program->name));
    }
    op->is_described = true;
}

/* NULL if the event is no XLA op. */
static costed_op *xla_op_of(profiling *work, const track *line, uint32_t index)
{
    const host_trace *trace = work->view->trace;
    const arg_list *args = &work->args;
    span instruction;
    if (!xla_op_read_name(&instruction, trace, line, index, &work->args)) {
        return NULL;
    }
    work->scratch.size = 0;
    buffer_printf(&work->scratch, "%.*s", SPAN_PRINT(args_text(args, "hlo_module")));
    if (args_find(args, "program_id") != NULL) {
        buffer_printf(&work->scratch, "(%" PRIu64 ")", (uint64_t)args_int(args, "program_id", 0));
    }
    costed_op *op = group_of(&work->ops, buffer_span(&work->scratch), instruction);
    if (op != NULL && !op->is_described) {
        describe_xla_op(work, op, instruction);
        op->on_device = track_is_stream(line);
    }
    return op;
}

static bool may_be_xla_op(const host_trace *trace, const track *line, uint32_t index)
{
    event_role role = event_role_of(trace, line, index);
    return (line->marks[index] & MARK_XLA_OP) != 0
               ? role != ROLE_BOOKKEEPING
               : (role == ROLE_KERNEL || role == ROLE_COPY) &&
                     event_kind_of(trace, line, index)->args != 0;
}

static void add_xla_op(profiling *work, const track *line, uint32_t index, size_t *previous)
{
    costed_op *op = xla_op_of(work, line, index);
    if (op == NULL) {
        return;
    }
    /* On a GPU, one run of an op may be several different kernels in a row. */
    size_t place = (size_t)(op - (costed_op *)group_record(&work->ops, 0));
    op->runs +=
        !track_is_stream(line) || place != *previous || line->kind[index] == line->kind[index - 1];
    op->self_ps += (double)line->duration_ps[index];
    *previous = place;
    uint32_t parent = line->parent[index];
    if (parent != NO_INDEX && may_be_xla_op(work->view->trace, line, parent) &&
        window_has(work->view->window, work->view->trace, line, parent)) {
        costed_op *outer = xla_op_of(work, line, parent);
        if (outer != NULL) {
            outer->self_ps -= (double)line->duration_ps[index];
        }
    }
}

/* NULL if the event has no cost. */
static costed_op *torch_op_of(profiling *work, const track *line, uint32_t index)
{
    span name = event_name(work->view->trace, line, index);
    work->scratch.size = 0;
    if (!torch_op_append_name(&work->scratch, work->view->trace, line, index, &work->args)) {
        return NULL;
    }
    costed_op *op =
        group_of(&work->ops, SPAN(""), buffer_span(&work->scratch),
                 args_text(&work->args, "Concrete Inputs"), args_text(&work->args, "Input type"));
    if (op != NULL && !op->is_described) {
        *op = (costed_op){.each = torch_estimate_cost(name, &work->args),
                          .is_estimate = true,
                          .is_described = true};
        op->category =
            names_add(&work->texts, span_of(span_contains(name, "conv")        ? "convolution"
                                            : span_contains(name, "attention") ? "attention"
                                                                               : "matmul"));
    }
    return op;
}

/* An op that launches kernels takes as long as they do, not as long as the launch. */
static void add_torch_kernel(profiling *work, const track *line, uint32_t index)
{
    event_ref launch = line->launch[index];
    const track *thread =
        launch.track == NO_INDEX ? NULL : &work->view->trace->tracks.items[launch.track];
    for (int up = 0; thread != NULL && launch.index != NO_INDEX && up < MAX_OP_SEARCH; up++) {
        costed_op *op = torch_op_of(work, thread, launch.index);
        if (op != NULL) {
            op->self_ps = (op->on_device ? op->self_ps : 0) + (double)line->duration_ps[index];
            op->on_device = true;
            return;
        }
        launch.index = thread->parent[launch.index];
    }
}

static void add_track(profiling *work, const track *line)
{
    const host_trace *trace = work->view->trace;
    bool is_torch = trace->facts.framework == FRAMEWORK_PYTORCH;
    size_t previous = SIZE_MAX;
    for (uint32_t i = 0; i < line->count; i++) {
        if (!window_has(work->view->window, trace, line, i)) {
            continue;
        }
        costed_op *op = NULL;
        if (may_be_xla_op(trace, line, i) && !(is_torch && line->launch != NULL)) {
            add_xla_op(work, line, i, &previous);
        } else if (is_torch && line->launch != NULL) {
            add_torch_kernel(work, line, i);
        } else if (is_torch && (op = torch_op_of(work, line, i)) != NULL) {
            op->runs++;
            op->self_ps += op->on_device ? 0 : (double)line->duration_ps[i];
        }
    }
}

static void read_peak(const host_trace *trace, const track *line, const char *key, double scale,
                      double *peak)
{
    double value = 0;
    if (!(*peak > 0) && text_to_double(host_fact(trace, line->process, key), &value)) {
        *peak = value * scale;
    }
}

static void add_host(profiling *work)
{
    const host_trace *trace = work->view->trace;
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
        if (track_is_stream(line)) {
            read_peak(trace, line, "peak_teraflops_per_second", 1e12, &work->peak_flops);
            read_peak(trace, line, "peak_hbm_bw_gigabytes_per_second", 1e9, &work->peak_bytes);
            read_peak(trace, line, "memory_bandwidth", 1, &work->peak_bytes);
        }
        if (track_is_stream(line) || track_is_thread(line)) {
            add_track(work, line);
        }
    }
    const host_summary *summary = work->view->summary;
    if (summary->devices.count > 0) {
        device_peaks known =
            device_peaks_named(summary_name(summary, summary->devices.items[0].model));
        work->peak_flops = work->peak_flops > 0 ? work->peak_flops : known.flops;
        work->peak_bytes = work->peak_bytes > 0 ? work->peak_bytes : known.bytes;
    }
}

/* A kernel is named after its instruction, with "_1" for ".1". */
static const hlo_instruction *find_instruction(profiling *work, const hlo_module *module, span name)
{
    const hlo_instruction *found = hlo_instruction_named(module, name);
    span number = span_after_last(name, '_');
    if (found != NULL || number.size == name.size) {
        return found;
    }
    work->scratch.size = 0;
    buffer_printf(&work->scratch, "%.*s.%.*s", (int)(name.size - number.size - 1), name.data,
                  SPAN_PRINT(number));
    return hlo_instruction_named(module, buffer_span(&work->scratch));
}

static void estimate_op(profiling *work, const hlo_module *module, const double *flops,
                        size_t index)
{
    costed_op *op = group_record(&work->ops, index);
    const hlo_instruction *instruction =
        find_instruction(work, module, group_text(&work->ops, index, OP_KEY_NAME));
    if (instruction != NULL) {
        op->each = (op_cost){flops[instruction - module->instructions.items],
                             hlo_estimate_bytes(module, instruction)};
        op->op = op->op != 0 ? op->op : names_add(&work->texts, instruction->op_name);
        const char *fused = isnan(op->each.flops) ? "" : "matmul or convolution ";
        const char *library = hlo_library_work(instruction);
        op->category = library != NULL
                           ? names_format(&work->texts, "library %s", library)
                           : names_format(&work->texts, "%s%.*s",
                                          span_is(instruction->opcode, "fusion") ? fused : "",
                                          SPAN_PRINT(instruction->opcode));
    }
}

/* NULL unless the op's cost has to come from its program. */
static const xla_program *program_to_read(const group_table *ops, uint32_t index)
{
    const costed_op *op = group_record(ops, index);
    return op->is_estimate ? op->program : NULL;
}

static bool program_before(const void *ops, uint32_t left, uint32_t right)
{
    return (uintptr_t)program_to_read(ops, left) < (uintptr_t)program_to_read(ops, right);
}

static void estimate_program(profiling *work, const uint32_t *ops, size_t count, table_set *out)
{
    const costed_op *first = group_record(&work->ops, ops[0]);
    hlo_module module = {0};
    stepscope_error error;
    if (hlo_module_read(first->trace, first->program, &module, &error) != STEPSCOPE_OK) {
        table_set_note(out, "%s.", error.message);
        hlo_module_release(&module);
    }
    double *flops = hlo_estimate_flops(&module);
    out->failed |= flops == NULL;
    for (size_t i = 0; i < count && flops != NULL; i++) {
        estimate_op(work, &module, flops, ops[i]);
    }
    storage_free(flops);
    hlo_module_release(&module);
}

/* Each program is decoded once, for all of its ops. */
void profiling_estimate(profiling *work, table_set *out)
{
    size_t count = work->ops.keys.count;
    uint32_t *order = order_by(count, program_before, &work->ops);
    out->failed |= order == NULL;
    for (size_t first = 0, end = 0; order != NULL && first < count; first = end) {
        const xla_program *program = program_to_read(&work->ops, order[first]);
        while (end < count && program_to_read(&work->ops, order[end]) == program) {
            end++;
        }
        if (program != NULL) {
            estimate_program(work, order + first, end - first, out);
        }
    }
    storage_free(order);
}

profiling profiling_for(const tool_options *options)
{
    return (profiling){.ops = {.record_size = sizeof(costed_op)},
                       .peak_flops = options->peak_tflops * 1e12,
                       .peak_bytes = options->peak_gb_per_s * 1e9};
}

void profiling_add_view(profiling *work, const host_view *view, table_set *out)
{
    work->view = view;
    out->failed |= !map_programs(view->trace, &work->programs);
    add_host(work);
    id_map_release(&work->programs);
}

void profiling_release(profiling *work, table_set *out)
{
    out->failed |= !groups_release(&work->ops);
    out->failed |= work->texts.failed || work->args.failed || work->scratch.failed;
    names_release(&work->texts);
    args_release(&work->args);
    buffer_release(&work->scratch);
}
