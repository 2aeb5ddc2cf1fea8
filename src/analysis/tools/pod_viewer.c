/* The main series of steps across hosts and their cores, side by side. */
#include "analysis/tools/tools.h"
#include "model/op_name.h"

typedef struct pod_tables {
    table *steps;
    table *cores;
    table *collectives;
} pod_tables;

static void add_host(const host_view *view, pod_tables tables, table_set *out)
{
    const host_summary *summary = view->summary;
    uint32_t series = host_summary_main_series(summary);
    cell_value host_name = CELL_TEXT(view->name);
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        if (one->series == series && one->cut == 0) {
            table_add(tables.steps, CELL(one->number), host_name, CELL_NONE,
                      CELL_US(one->duration_ps), STEP_PART_CELLS(summary, one),
                      CELL_US(step_after_total_ps(one)),
                      CELL_IF_OPS(summary, one, one->collective_ps));
        }
    }
    if (summary->paced.count > 0) {
        table_set_note(out, "Each step is as its host marked it. The mean step is as the device "
                            "completed it, so the two may differ.");
    }
    for (size_t i = 0; i < summary->core_steps.count; i++) {
        const core_step *work = &summary->core_steps.items[i];
        const step *one = &summary->steps.items[work->step];
        if (one->series == series && one->cut == 0) {
            table_add(tables.cores, CELL(one->number), host_name,
                      CELL_SPAN(summary_name(summary, summary->devices.items[work->device].name)),
                      CELL_US(work->busy_ps), CELL_US(work->compute_ps),
                      CELL_US(work->communication_ps), CELL_US(work->memory_ps));
        }
    }
    for (size_t i = 0; i < summary->totals.count; i++) {
        const name_total *total = &summary->totals.items[i];
        if (total->part == PART_COMMUNICATION && total->role != ROLE_BOOKKEEPING &&
            !total->is_step) {
            table_add(tables.collectives,
                      CELL_SPAN(op_name_instruction(summary_name(summary, total->name))), host_name,
                      CELL(total->time.count), CELL_US(total->time.total_ps),
                      CELL_US(total->time.total_ps / (double)total->time.count));
        }
    }
}

static double own_us(const table *rows, size_t row)
{
    return table_number(rows, row, table_column_index(rows, "step_us")) +
           table_number(rows, row, table_column_index(rows, "between_us")) -
           table_number(rows, row, table_column_index(rows, "communication_us"));
}

/* Hosts that wait for each other take equally long, so the slowest is the one that waits least. */
static bool is_slower(const void *rows, uint32_t left, uint32_t right)
{
    return own_us(rows, left) > own_us(rows, right);
}

stepscope_status pod_viewer_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    static const table_column CORE_COLUMNS[] = {
        {"step", UNIT_ID},       {"host", UNIT_TEXT},
        {"core", UNIT_TEXT},     {"busy_us", UNIT_US},
        {"compute_us", UNIT_US}, {"communication_us", UNIT_US},
        {"memory_us", UNIT_US},  {NULL}};
    pod_tables tables = {table_set_add(out, "steps", "Each step on each host", POD_COLUMNS)};
    tables.cores =
        table_set_add(out, "cores", "The work that each step gave each core", CORE_COLUMNS);
    tables.collectives = table_set_add(out, "collectives", "Collectives", COLLECTIVE_COLUMNS);
    add_step_breakdown(input, out);
    table *means = table_set_find(out, "breakdown");
    table_sort_by(means, is_slower, means);
    FOR_EACH_HOST(view, input)
    {
        add_host(view, tables, out);
    }
    table_sort(tables.steps, "step", false);
    table_sort(tables.cores, "step", false);
    table_sort(tables.collectives, "total_us", true);
    return table_set_status(out, error);
}
