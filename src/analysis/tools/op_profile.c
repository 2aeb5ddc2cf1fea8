/* XLA ops, and PyTorch's matrix products, attention and convolutions, with their FLOPs, bytes and
 * place under the device's roofline. */
#include "analysis/common/event_identity.h"
#include "analysis/common/groups.h"
#include "analysis/common/op_costs.h"
#include "analysis/summary/totals.h"
#include "analysis/tools/tools.h"
#include "base/text.h"
#include "model/gpu/peaks.h"
#include "model/order.h"

#include <inttypes.h>
#include <stdio.h>

enum { KEY_PROGRAM, KEY_NAME };

typedef struct costed_op {
    double runs;
    double self_ps;
    op_cost each;
    name_id category; /* These three are in the profiling's `texts`. */
    name_id program_name;
    name_id op;
    bool is_estimate;
    bool is_described;
    bool on_device;
    bool is_async; /* It starts a transfer, or waits for one, so its time is not the transfer's. */
    const host_trace *trace; /* These two are set if the instruction may be looked up. */
    const xla_program *program;
} costed_op;

typedef struct profiling {
    const host_view *view;
    group_table ops;
    id_map programs; /* Of the current host, by program_key(). */
    name_table texts;
    arg_list args;
    buffer scratch;
    double peak_flops; /* For each second. */
    double peak_bytes;
} profiling;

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
        find_instruction(work, module, group_text(&work->ops, index, KEY_NAME));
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
static void estimate_ops(profiling *work, table_set *out)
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

/* What one row shows; its `each` is the cost of all its runs. */
typedef struct cost_row {
    span program;
    span name;
    span category;
    span op;
    costed_op sum;
} cost_row;

static void add_row(const profiling *work, table *rows, cost_row row, double total_ps)
{
    op_cost cost = row.sum.each;
    double seconds = row.sum.is_async ? NAN : row.sum.self_ps / (double)PS_PER_SECOND;
    double arithmetic = ratio_of(ratio_of(cost.flops, seconds), work->peak_flops);
    double traffic = ratio_of(ratio_of(cost.bytes, seconds), work->peak_bytes);
    bool has_roof = !isnan(arithmetic) && !isnan(traffic);
    table_add(rows, CELL_SPAN(row.program), CELL_SPAN(row.name), CELL_SPAN(row.category),
              CELL(row.sum.runs), CELL_US(row.sum.self_ps), CELL_PERCENT(row.sum.self_ps, total_ps),
              CELL(cost.flops), CELL(cost.bytes), CELL(ratio_of(cost.flops, seconds) / 1e9),
              CELL(ratio_of(cost.bytes, seconds) / 1e9), CELL(ratio_of(cost.flops, cost.bytes)),
              CELL_TEXT(!has_roof              ? ""
                        : arithmetic > traffic ? "compute"
                                               : "memory"),
              CELL(has_roof ? 100 * fmax(arithmetic, traffic) : NAN),
              CELL_TEXT(isnan(cost.flops) && isnan(cost.bytes) ? ""
                        : row.sum.is_estimate                  ? "estimate"
                                                               : "profile"),
              CELL_SPAN(row.op));
}

static void add_to_group(costed_op *group, const costed_op *sum)
{
    if (group == NULL) {
        return;
    }
    group->each = group->is_described ? group->each : (op_cost){NAN, NAN};
    group->is_async = sum->is_async && (group->is_async || !group->is_described);
    group->is_described = true;
    group->runs += sum->runs;
    group->self_ps += sum->self_ps;
    group->is_estimate |= sum->is_estimate;
    group->each = (op_cost){sum_of_known(group->each.flops, sum->each.flops),
                            sum_of_known(group->each.bytes, sum->each.bytes)};
}

static void note_left_out(const profiling *work, double total_ps, table_set *out)
{
    size_t unknown_count = 0;
    double unknown_ps = 0;
    for (size_t i = 0; i < work->ops.keys.count; i++) {
        const costed_op *op = group_record(&work->ops, i);
        if (op->is_async) {
            table_set_note(out,
                           "An op that starts a transfer, or waits for it, has no rate: the "
                           "transfer runs beside other ops. Its bytes count once, at the start.");
        } else if (isnan(op->each.flops)) {
            unknown_count++;
            unknown_ps += fmax(op->self_ps, 0);
        }
        if (op->trace == NULL) {
            table_set_note(out,
                           "Of PyTorch's ops, all but matrix products, attention and convolutions "
                           "are left out, also of the shares. Op statistics has every op.");
        } else if (span_is(names_get(&work->texts, op->category), "command_buffer")) {
            table_set_note(out,
                           "In a CUDA graph, a library's kernel does not name its instruction. To "
                           "get its FLOPs, run with XLA_FLAGS=--xla_gpu_enable_command_buffer= "
                           "(empty), which turns graphs off.");
        }
    }
    if (unknown_count > 0) {
        table_set_note(out,
                       "FLOPs are unknown for %zu of %zu ops, with %.0f%% of the time, so those "
                       "have no place under the roofline.",
                       unknown_count, work->ops.keys.count,
                       total_ps > 0 ? 100 * unknown_ps / total_ps : 0);
    }
}

static void add_tables(const profiling *work, table_set *out)
{
    double total_ps = 0;
    for (size_t i = 0; i < work->ops.keys.count; i++) {
        total_ps += fmax(((const costed_op *)group_record(&work->ops, i))->self_ps, 0);
    }
    table *tables[3] = {table_set_add(out, "ops", "Ops", OP_COST_COLUMNS)};
    tables[1] = table_set_add(out, "categories", "By category", OP_COST_COLUMNS);
    tables[2] = table_set_add(out, "programs", "By program", OP_COST_COLUMNS);
    group_table groups[2] = {{.record_size = sizeof(costed_op)},
                             {.record_size = sizeof(costed_op)}};
    for (size_t i = 0; i < work->ops.keys.count; i++) {
        costed_op sum = *(const costed_op *)group_record(&work->ops, i);
        sum.each = (op_cost){sum.each.flops * sum.runs, sum.each.bytes * sum.runs};
        sum.self_ps = fmax(sum.self_ps, 0);
        cost_row row = {sum.program == NULL ? group_text(&work->ops, i, KEY_PROGRAM)
                                            : names_get(&work->texts, sum.program_name),
                        group_text(&work->ops, i, KEY_NAME), names_get(&work->texts, sum.category),
                        names_get(&work->texts, sum.op), sum};
        add_row(work, tables[0], row, total_ps);
        add_to_group(group_of(&groups[0], SPAN(""), row.category), &sum);
        add_to_group(row.program.size == 0 ? NULL : group_of(&groups[1], row.program), &sum);
    }
    for (size_t kind = 0; kind < ARRAY_COUNT(groups); kind++) {
        for (size_t i = 0; i < groups[kind].keys.count; i++) {
            cost_row row = {.program = group_text(&groups[kind], i, 0),
                            .category = group_text(&groups[kind], i, 1),
                            .sum = *(const costed_op *)group_record(&groups[kind], i)};
            add_row(work, tables[kind + 1], row, total_ps);
        }
        out->failed |= !groups_release(&groups[kind]);
    }
    for (size_t i = 0; i < ARRAY_COUNT(tables); i++) {
        table_sort(tables[i], "self_us", true);
    }
    note_left_out(work, total_ps, out);
}

static profiling profiling_for(const tool_options *options)
{
    return (profiling){.ops = {.record_size = sizeof(costed_op)},
                       .peak_flops = options->peak_tflops * 1e12,
                       .peak_bytes = options->peak_gb_per_s * 1e9};
}

static void add_view(profiling *work, const host_view *view, table_set *out)
{
    work->view = view;
    out->failed |= !map_programs(view->trace, &work->programs);
    add_host(work);
    id_map_release(&work->programs);
}

static void profiling_release(profiling *work, table_set *out)
{
    out->failed |= !groups_release(&work->ops);
    out->failed |= work->texts.failed || work->args.failed || work->scratch.failed;
    names_release(&work->texts);
    args_release(&work->args);
    buffer_release(&work->scratch);
}

/* The longest run of the main series' steps with nothing else between them. */
typedef struct step_run {
    time_window window;
    size_t count;
    double paced_ps;
} step_run;

static step_run longest_run(const host_summary *summary)
{
    uint32_t series = host_summary_main_series(summary);
    step_run longest = {0};
    step_run run = {0};
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        const step *paced = &summary_paced_steps(summary)[i];
        if (one->series != series || !step_counts(one)) {
            run = (step_run){0};
            continue;
        }
        run.window.begin_ps = run.count++ == 0 ? one->start_ps : run.window.begin_ps;
        run.window.end_ps = step_end_ps(one) + step_after_total_ps(one);
        run.paced_ps += (double)(paced->duration_ps + step_after_total_ps(paced));
        longest = run.count > longest.count ? run : longest;
    }
    return longest;
}

/* NaN if some may be missing: XLA hands products to libraries, and its ops may lag their steps. */
static double flops_of_steps(const profiling *work, size_t step_count)
{
    double flops = NAN;
    for (size_t i = 0; i < work->ops.keys.count; i++) {
        const costed_op *op = group_record(&work->ops, i);
        span category = names_get(&work->texts, op->category);
        bool is_xla = op->trace != NULL;
        bool is_opaque = !is_xla || op->program == NULL || span_starts_with(category, "custom") ||
                         span_starts_with(category, "library") ||
                         span_starts_with(category, "command_buffer");
        if (isnan(op->each.flops)
                ? is_opaque && op->is_estimate
                : is_xla && op->each.flops > 0 && fmod(op->runs, (double)step_count) != 0) {
            return NAN;
        }
        flops = sum_of_known(flops, op->each.flops * op->runs);
    }
    return flops;
}

static void add_utilization(const tool_input *input, const host_view *view, table_set *out)
{
    static const table_column COLUMNS[] = {
        {"host", UNIT_TEXT},           {"flops_per_step", UNIT_NUMBER}, {"step_ms", UNIT_MS},
        {"gflops_per_s", UNIT_NUMBER}, {"mfu_percent", UNIT_PERCENT},   {NULL}};
    step_run run = longest_run(summary_for_split(view->summary));
    if (run.count == 0) {
        return;
    }
    host_view narrowed = *view;
    narrowed.window = run.window;
    profiling work = profiling_for(input->options);
    table_set notes = {0}; /* The table of all ops has given them. */
    add_view(&work, &narrowed, out);
    estimate_ops(&work, &notes);
    double flops = flops_of_steps(&work, run.count) / (double)run.count;
    const earlier_steps *earlier = &summary_for_split(view->summary)->ledger.earlier;
    double step_us =
        (earlier->count > 0 ? earlier->step_ps : run.paced_ps / (double)run.count) / PS_PER_US;
    double rate = ratio_of(flops, step_us / 1e6);
    double devices = (double)MAX_OF(view->summary->devices.count, 1);
    if (flops > 0 && !notes.failed) {
        table_add(table_set_get(out, "utilization", "Model FLOPs utilisation", COLUMNS),
                  CELL_TEXT(view->name), CELL(flops), CELL(step_us / 1000), CELL(rate / 1e9),
                  CELL_PERCENT(rate, work.peak_flops * devices));
    }
    table_set_release(&notes);
    profiling_release(&work, out);
}

stepscope_status op_profile_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    profiling work = profiling_for(input->options);
    FOR_EACH_HOST(view, input)
    {
        add_view(&work, view, out);
    }
    estimate_ops(&work, out);
    if (work.ops.keys.count > 0) {
        add_tables(&work, out);
        FOR_EACH_HOST(view, input)
        {
            add_utilization(input, view, out);
        }
    }
    if (work.ops.keys.count > 0 && work.peak_flops > 0 && work.peak_bytes > 0) {
        static const table_column COLUMNS[] = {
            {"peak_gflops_per_s", UNIT_NUMBER}, {"peak_gb_per_s", UNIT_NUMBER}, {NULL}};
        table_add(table_set_add(out, "roof", "The device's peak rates", COLUMNS),
                  CELL(work.peak_flops / 1e9), CELL(work.peak_bytes / 1e9));
    }
    if (work.ops.keys.count > 0 && !(work.peak_flops > 0 && work.peak_bytes > 0)) {
        table_set_note(
            out, "The roofline position is not measured: the device's peak rates are not known. "
                 "Pass --peak-tflops and --peak-gbps.");
    }
    profiling_release(&work, out);
    return table_set_status(out, error);
}
