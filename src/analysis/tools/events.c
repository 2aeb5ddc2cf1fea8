/* The tools that list a summary's totals: events, ops, devices and counters. */
#include "analysis/common/combined.h"
#include "analysis/tools/tools.h"

stepscope_status events_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"count", UNIT_COUNT},
                                           {"total_us", UNIT_US},
                                           {"self_us", UNIT_US},
                                           {NULL}};
    table *tables[2] = {table_set_add(out, "events", "Events", COLUMNS)};
    tables[1] = table_set_add(out, "instants", "Instants and asynchronous spans", COLUMNS);
    combined_totals all = {0};
    combine_events(input, &all);
    for (size_t i = 0; i < all.rows.count; i++) {
        const combined_total *one = &all.rows.items[i];
        table_add(tables[one->apart], CELL_SPAN(one->name), CELL(one->time.count),
                  CELL_US(one->time.total_ps), CELL_US(one->time.self_ps));
    }
    for (size_t i = 0; i < ARRAY_COUNT(tables); i++) {
        table_sort(tables[i], "name", false);
        table_sort(tables[i], "total_us", true);
    }
    out->failed |= all.failed;
    combined_release(&all);
    return table_set_status(out, error);
}

static const char *place_name(bool on_device)
{
    return on_device ? "Device" : "Host";
}

stepscope_status op_stats_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    static const table_column TYPE_COLUMNS[] = {
        {"type", UNIT_TEXT},  {"where", UNIT_TEXT},           {"count", UNIT_COUNT},
        {"self_us", UNIT_US}, {"self_percent", UNIT_PERCENT}, {NULL}};
    table *ops = table_set_add(out, "ops", "Ops", OP_COLUMNS);
    table *types = table_set_add(out, "types", "Ops by type", TYPE_COLUMNS);
    combined_totals all = {0};
    combined_totals by_type = {0};
    combine_ops(input, &all);
    double self_ps[2] = {0};
    for (size_t i = 0; i < all.rows.count; i++) {
        const combined_total *op = &all.rows.items[i];
        self_ps[op->apart] += op->time.self_ps;
        combined_add(&by_type, (combined_total){SPAN(""), op->type, op->apart, op->time, NULL});
    }
    for (size_t i = 0; i < all.rows.count; i++) {
        const combined_total *op = &all.rows.items[i];
        table_add(ops, CELL_SPAN(op->name), CELL_SPAN(op->type), CELL_TEXT(place_name(op->apart)),
                  CELL(op->time.count), CELL_US(op->time.total_ps), CELL_US(op->time.self_ps),
                  CELL_US(op->time.total_ps / (double)op->time.count),
                  CELL_PERCENT(op->time.self_ps, self_ps[op->apart]));
    }
    for (size_t i = 0; i < by_type.rows.count; i++) {
        const combined_total *type = &by_type.rows.items[i];
        table_add(types, CELL_SPAN(type->type), CELL_TEXT(place_name(type->apart)),
                  CELL(type->time.count), CELL_US(type->time.self_ps),
                  CELL_PERCENT(type->time.self_ps, self_ps[type->apart]));
    }
    table_sort(ops, "self_us", true);
    table_sort(ops, "where", false);
    table_sort(types, "self_us", true);
    table_sort(types, "where", false);
    out->failed |= all.failed || by_type.failed;
    combined_release(&all);
    combined_release(&by_type);
    return table_set_status(out, error);
}

void add_device_times(const tool_input *input, table_set *out)
{
    static const table_column COLUMNS[] = {{"host", UNIT_TEXT},
                                           {"device", UNIT_TEXT},
                                           {"kernels", UNIT_COUNT},
                                           {"memory_ops", UNIT_COUNT},
                                           {"span_us", UNIT_US},
                                           {"idle_us", UNIT_US},
                                           {"compute_us", UNIT_US},
                                           {"comm_us", UNIT_US},
                                           {"memory_us", UNIT_US},
                                           {"overlap_us", UNIT_US},
                                           {"overlap_percent", UNIT_PERCENT},
                                           {"launch_delay_us", UNIT_US},
                                           {NULL}};
    table *rows = table_set_add(out, "devices", "Devices", COLUMNS);
    FOR_EACH_HOST(view, input)
    {
        for (size_t i = 0; i < view->summary->devices.count; i++) {
            const device_total *device = &view->summary->devices.items[i];
            table_add(rows, CELL_TEXT(view->name),
                      CELL_SPAN(summary_name(view->summary, device->name)), CELL(device->kernels),
                      CELL(device->memory_ops), CELL_US(device->span_ps), CELL_US(device->idle_ps),
                      CELL_US(device->compute_ps), CELL_US(device->communication_ps),
                      CELL_US(device->memory_ps), CELL_US(device->overlap_ps),
                      CELL_PERCENT(device->overlap_ps, device->communication_ps),
                      CELL_US(ratio_of(device->launch_delay_ps, (double)device->launches)));
        }
    }
}

stepscope_status devices_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    add_device_times(input, out);
    return table_set_status(out, error);
}

void add_counter_totals(const tool_input *input, table_set *out)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"host", UNIT_TEXT},
                                           {"samples", UNIT_COUNT},
                                           {"min", UNIT_NUMBER},
                                           {"mean", UNIT_NUMBER},
                                           {"max", UNIT_NUMBER},
                                           {NULL}};
    table *rows = table_set_add(out, "counters", "Counters", COLUMNS);
    FOR_EACH_HOST(view, input)
    {
        for (size_t i = 0; i < view->summary->counters.count; i++) {
            const counter_total *total = &view->summary->counters.items[i];
            table_add(rows, CELL_SPAN(summary_name(view->summary, (name_id)total->name)),
                      CELL_TEXT(view->name), CELL(total->count), CELL(total->minimum),
                      CELL(total->mean), CELL(total->maximum));
        }
    }
    table_sort(rows, "name", false);
}

stepscope_status counters_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    add_counter_totals(input, out);
    return table_set_status(out, error);
}
