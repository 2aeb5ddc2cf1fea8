/* Device work by name, by launch configuration, and by collective. */
#include "analysis/common/groups.h"
#include "analysis/common/launch_details.h"
#include "analysis/summary/totals.h"
#include "analysis/tools/tools.h"
#include "base/text.h"

typedef struct kernel_details {
    name_id op;
    name_id grid;
    name_id block;
    double registers;
    double shared_bytes;
    double occupancy_percent;
} kernel_details;

typedef struct kernel_total {
    double count;
    double total_ps;
    double min_ps;
    double max_ps;
    double launches;
    double launch_delay_ps;
    double bytes;
    kernel_details longest; /* Names are in the `details` of the search. */
} kernel_total;

typedef struct kernel_search {
    group_table by_name;
    group_table by_launch;
    group_table collectives;
    name_table details;
    arg_list args;
    buffer scratch;
    double total_ps;
} kernel_search;

static double detail_number(span text, const char *key)
{
    double value = 0;
    return text_to_double(launch_detail(text, key), &value) ? value : NAN;
}

static name_id dimensions(kernel_search *search, const char *key)
{
    search->scratch.size = 0;
    launch_append_size(&search->scratch, &search->args, key);
    return names_add(&search->details, buffer_span(&search->scratch));
}

static kernel_details read_details(kernel_search *search, const host_trace *trace,
                                   const track *line, uint32_t index)
{
    const arg_list *args = &search->args;
    kernel_details found = {
        names_add(&search->details, op_of_device_work(trace, line, index, &search->args).name)};
    args_read(&search->args, trace, line, index);
    span xla = args_text(args, "kernel_details");
    found.grid = dimensions(search, "grid");
    found.block = dimensions(search, "block");
    found.registers = args_real(args, "registers per thread", detail_number(xla, "regs"));
    found.shared_bytes =
        args_real(args, "shared memory",
                  detail_number(xla, "static_shared") + detail_number(xla, "dynamic_shared"));
    found.occupancy_percent =
        args_real(args, "est. achieved occupancy %", detail_number(xla, "occ_pct"));
    /* ROCm's tracer leaves these fields uninitialised. */
    if (found.registers > 1024) {
        found.registers = found.shared_bytes = found.occupancy_percent = NAN;
    }
    return found;
}

static void add_to(kernel_total *total, const kernel_total *one)
{
    if (total == NULL) {
        return;
    }
    total->min_ps = total->count == 0 ? one->total_ps : fmin(total->min_ps, one->total_ps);
    if (one->total_ps >= total->max_ps) {
        total->max_ps = one->total_ps;
        total->longest = one->longest;
    }
    total->count++;
    total->total_ps += one->total_ps;
    total->launches += one->launches;
    total->launch_delay_ps += one->launch_delay_ps;
    total->bytes += one->bytes;
}

static void add_collective(kernel_search *search, const kernel_total *one)
{
    const arg_list *args = &search->args;
    span collective = args_text(args, "Collective name");
    if (collective.size == 0) {
        return;
    }
    search->scratch.size = 0;
    buffer_printf(&search->scratch, "in:%.0f out:%.0f", args_real(args, "In msg nelems", NAN),
                  args_real(args, "Out msg nelems", NAN));
    add_to(group_of(&search->collectives, collective, buffer_span(&search->scratch),
                    args_text(args, "dtype"), args_text(args, "Process Group Ranks")),
           one);
}

static void add_work(kernel_search *search, const host_trace *trace, const track *line,
                     uint32_t index, bool is_copy)
{
    kernel_total one = {.total_ps = (double)line->duration_ps[index],
                        .longest = read_details(search, trace, line, index)};
    const arg_list *args = &search->args;
    one.bytes =
        !is_copy ? NAN
                 : args_real(args, "bytes",
                             args_real(args, "size",
                                       detail_number(args_text(args, "memcpy_details"), "size")));
    int64_t delay_ps = launch_delay_ps(trace, line, index);
    one.launches = delay_ps >= 0;
    one.launch_delay_ps = fmax((double)delay_ps, 0);
    span name = op_name_instruction(event_name(trace, line, index));
    span kind = span_of(is_copy ? "memory" : step_part_name(event_part_of(trace, line, index)));
    add_to(group_of(&search->by_name, name, kind), &one);
    add_to(group_of(&search->by_launch, name, kind, names_get(&search->details, one.longest.op),
                    names_get(&search->details, one.longest.grid),
                    names_get(&search->details, one.longest.block)),
           &one);
    add_collective(search, &one);
    search->total_ps += one.total_ps;
}

/* Only the name tells, so "no" is never said. */
static bool seems_to_use_tensor_cores(span name)
{
    static const char *const SIGNS[] = {"h884",
                                        "s884",
                                        "h1688",
                                        "s1688",
                                        "16816",
                                        "i8816",
                                        "hmma",
                                        "wmma",
                                        "wgmma",
                                        "xmma_gemm",
                                        "xmma_implicit_gemm",
                                        "tensorop"};
    for (size_t i = 0; i < ARRAY_COUNT(SIGNS); i++) {
        if (span_contains(name, SIGNS[i])) {
            return true;
        }
    }
    return false;
}

static void add_kernel_rows(const kernel_search *search, const group_table *groups, table *rows)
{
    for (size_t i = 0; i < groups->keys.count; i++) {
        const kernel_total *total = group_record(groups, i);
        const kernel_details *longest = &total->longest;
        table_add(rows, CELL_SPAN(group_text(groups, i, 0)),
                  CELL_SPAN(names_get(&search->details, longest->op)),
                  CELL_SPAN(group_text(groups, i, 1)), CELL(total->count), CELL_US(total->total_ps),
                  CELL_US(total->total_ps / total->count), CELL_US(total->min_ps),
                  CELL_US(total->max_ps), CELL_PERCENT(total->total_ps, search->total_ps),
                  CELL_US(ratio_of(total->launch_delay_ps, total->launches)),
                  CELL_SPAN(names_get(&search->details, longest->grid)),
                  CELL_SPAN(names_get(&search->details, longest->block)), CELL(longest->registers),
                  CELL(longest->shared_bytes), CELL(longest->occupancy_percent),
                  CELL_TEXT(seems_to_use_tensor_cores(group_text(groups, i, 0)) ? "yes" : ""),
                  CELL(total->bytes));
    }
    table_sort(rows, "total_us", true);
}

static void add_collective_rows(const group_table *groups, table_set *out)
{
    static const table_column COLUMNS[] = {
        {"collective", UNIT_TEXT}, {"elements_in", UNIT_COUNT}, {"elements_out", UNIT_COUNT},
        {"type", UNIT_TEXT},       {"group_ranks", UNIT_TEXT},  {"count", UNIT_COUNT},
        {"total_us", UNIT_US},     {"max_us", UNIT_US},         {NULL}};
    table *rows = table_set_add(out, "collectives", "Collectives", COLUMNS);
    for (size_t i = 0; i < groups->keys.count; i++) {
        const kernel_total *total = group_record(groups, i);
        span sizes = group_text(groups, i, 1);
        table_add(rows, CELL_SPAN(group_text(groups, i, 0)), CELL(detail_number(sizes, "in")),
                  CELL(detail_number(sizes, "out")), CELL_SPAN(group_text(groups, i, 2)),
                  CELL_SPAN(group_text(groups, i, 3)), CELL(total->count), CELL_US(total->total_ps),
                  CELL_US(total->max_ps));
    }
    table_sort(rows, "max_us", true);
}

stepscope_status kernel_stats_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    group_table empty = {.record_size = sizeof(kernel_total)};
    kernel_search search = {empty, empty, empty};
    FOR_EACH_HOST(view, input)
    {
        for (size_t index = 0; index < view->trace->tracks.count; index++) {
            const track *line = &view->trace->tracks.items[index];
            for (uint32_t i = 0; track_is_stream(line) && i < line->count; i++) {
                event_role role = event_role_of(view->trace, line, i);
                if ((role == ROLE_KERNEL || role == ROLE_COPY) &&
                    window_has(view->window, view->trace, line, i)) {
                    add_work(&search, view->trace, line, i, role == ROLE_COPY);
                }
            }
        }
    }
    add_kernel_rows(&search, &search.by_name,
                    table_set_add(out, "kernels", "Kernels and copies", KERNEL_COLUMNS));
    add_kernel_rows(
        &search, &search.by_launch,
        table_set_add(out, "launches", "By op and launch configuration", KERNEL_COLUMNS));
    add_collective_rows(&search.collectives, out);
    add_device_times(input, out);
    out->failed |= !groups_release(&search.by_name);
    out->failed |= !groups_release(&search.by_launch);
    out->failed |= !groups_release(&search.collectives);
    out->failed |= search.details.failed || search.args.failed || search.scratch.failed;
    names_release(&search.details);
    args_release(&search.args);
    buffer_release(&search.scratch);
    return table_set_status(out, error);
}
