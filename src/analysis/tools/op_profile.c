/* Ops by their cost, and their place under the device's roofline. */
#include "analysis/tools/costed_ops.h"
#include "analysis/tools/tools.h"
#include "analysis/tools/utilization.h"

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
        cost_row row = {sum.program == NULL ? group_text(&work->ops, i, OP_KEY_PROGRAM)
                                            : names_get(&work->texts, sum.program_name),
                        group_text(&work->ops, i, OP_KEY_NAME),
                        names_get(&work->texts, sum.category), names_get(&work->texts, sum.op),
                        sum};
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

stepscope_status op_profile_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    profiling work = profiling_for(input->options);
    FOR_EACH_HOST(view, input)
    {
        profiling_add_view(&work, view, out);
    }
    profiling_estimate(&work, out);
    if (work.ops.keys.count > 0) {
        add_tables(&work, out);
        FOR_EACH_HOST(view, input)
        {
            utilization_add(input, view, out);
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
