#include "query/summary_tables.h"

#define CELL_IF(is_known, value) ((is_known) ? CELL(value) : CELL_NONE)

static const table_column STEP_COLUMNS[] = {
    {"host", UNIT_TEXT},
    {"name", UNIT_TEXT},
    {"step", UNIT_ID},
    {"start_us", UNIT_US},
    {"duration_us", UNIT_US},
    {"after_us", UNIT_US},
    {"is_main", UNIT_COUNT},
    {"is_whole", UNIT_COUNT},
    {"input_us", UNIT_US},
    {"compute_us", UNIT_US},
    {"communication_us", UNIT_US},
    {"compile_us", UNIT_US},
    {"checkpoint_us", UNIT_US},
    {"other_us", UNIT_US},
    {"idle_us", UNIT_US},
    {NULL},
};

static cell_value part_cell(const host_summary *summary, const step *one, step_part part)
{
    return summary_step_has_ops(summary, one) ? CELL_US(one->part_ps[part]) : CELL_NONE;
}

static void add_steps(const profile_host *host, table *rows)
{
    const host_summary *summary = &host->summary;
    uint32_t main_series = host_summary_main_series(summary);
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        table_add(rows, CELL_TEXT(host->name),
                  CELL_SPAN(summary_name(summary, summary->series.items[one->series].name)),
                  CELL(one->number), CELL_US(one->start_ps + host->shift_ps),
                  CELL_US(one->duration_ps), CELL_US(step_after_total_ps(one)),
                  CELL(one->series == main_series), CELL(one->cut == 0),
                  part_cell(summary, one, PART_INPUT), part_cell(summary, one, PART_COMPUTE),
                  part_cell(summary, one, PART_COMMUNICATION),
                  part_cell(summary, one, PART_COMPILE), part_cell(summary, one, PART_CHECKPOINT),
                  part_cell(summary, one, PART_OTHER), part_cell(summary, one, PART_IDLE));
    }
}

static const table_column COLLECTIVE_COLUMNS[] = {
    {"host", UNIT_TEXT},        {"kind", UNIT_TEXT}, {"group_name", UNIT_TEXT},
    {"group_size", UNIT_COUNT}, {"number", UNIT_ID}, {"peer", UNIT_ID},
    {"bytes", UNIT_BYTES},      {"step", UNIT_ID},   {"start_us", UNIT_US},
    {"duration_us", UNIT_US},   {"end_us", UNIT_US}, {NULL},
};

static void add_collectives(const profile_host *host, table *rows)
{
    const host_summary *summary = &host->summary;
    if (summary->exchanges.count >= MOST_EXCHANGES) {
        table_set_note(rows->set, "collectives has only %d of %s's; events has them all.",
                       MOST_EXCHANGES, host->name);
    }
    for (size_t i = 0; i < summary->exchanges.count; i++) {
        const exchange *one = &summary->exchanges.items[i];
        table_add(
            rows, CELL_TEXT(host->name),
            CELL_TEXT(one->kind < COLLECTIVE_KIND_COUNT ? collective_kind_name(one->kind) : ""),
            CELL_SPAN(summary_name(summary, one->group)),
            CELL_IF(one->group_size > 0, one->group_size),
            CELL_IF((one->flags & EXCHANGE_IS_NUMBERED) != 0, one->number),
            CELL_IF(one->peer >= 0, one->peer), CELL_IF(one->bytes >= 0, one->bytes),
            CELL_IF(one->step_number != EXCHANGE_NO_STEP, one->step_number),
            CELL_US(one->start_ps + host->shift_ps), CELL_US(one->end_ps - one->start_ps),
            CELL_US(one->end_ps + host->shift_ps));
    }
}

static const table_column READING_COLUMNS[] = {
    {"host", UNIT_TEXT},  {"process", UNIT_TEXT}, {"name", UNIT_TEXT},
    {"time_us", UNIT_US}, {"value", UNIT_NUMBER}, {NULL},
};

static void add_readings(const profile_host *host, table *rows)
{
    const host_trace *trace = host->trace;
    for (size_t index = 0; trace != NULL && index < trace->counters.count; index++) {
        const counter *series = &trace->counters.items[index];
        name_id owner =
            series->process == NO_INDEX ? 0 : trace->processes.items[series->process].name;
        for (size_t i = 0; i < series->samples.count; i++) {
            table_add(rows, CELL_TEXT(host->name), CELL_SPAN(names_get(&trace->names, owner)),
                      CELL_SPAN(names_get(&trace->names, series->name)),
                      CELL_US(series->samples.items[i].time_ps + host->shift_ps),
                      CELL(series->samples.items[i].value));
        }
    }
}

const summary_table SUMMARY_TABLES[] = {
    {"steps", STEP_COLUMNS, add_steps},
    {"collectives", COLLECTIVE_COLUMNS, add_collectives},
    {"readings", READING_COLUMNS, add_readings},
    {NULL},
};
