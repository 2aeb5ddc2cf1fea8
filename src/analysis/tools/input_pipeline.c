/* How long steps wait for input, and which stage of the pipeline they wait for. */
#include "analysis/common/combined.h"
#include "analysis/tools/tools.h"
#include "model/op_name.h"

static void add_host_waits(const host_view *view, table *hosts, table *steps)
{
    const host_summary *summary = summary_for_split(view->summary);
    uint32_t series = host_summary_main_series(summary);
    if (series == NO_INDEX || (summary->measured_parts & 1U << PART_INPUT) == 0) {
        return;
    }
    cell_value name = CELL_SPAN(summary_name(summary, summary->series.items[series].name));
    double count = 0;
    double length_ps = 0;
    double input_ps = 0;
    int64_t most_ps = 0;
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary_paced_steps(summary)[i];
        if (one->series == series && one->cut == 0) {
            int64_t period_ps = one->duration_ps + step_after_total_ps(one);
            int64_t wait_ps = one->part_ps[PART_INPUT] + one->after_ps[PART_INPUT];
            table_add(steps, name, CELL_TEXT(view->name), CELL(one->number), CELL_US(period_ps),
                      CELL_US(wait_ps), CELL_PERCENT(wait_ps, period_ps));
            count++;
            length_ps += (double)period_ps;
            input_ps += (double)wait_ps;
            most_ps = MAX_OF(most_ps, wait_ps);
        }
    }
    table_add(hosts, name, CELL_TEXT(view->name), CELL(count), CELL_US(length_ps / count),
              CELL_US(input_ps / count), CELL_US(most_ps), CELL_PERCENT(input_ps, length_ps));
}

/* A stage's own time is its total less that of its inputs, on whichever thread those ran. */
static void total_stages(const combined_totals *events, name_table *paths, combined_totals *stages)
{
    buffer scratch = {0};
    /* The paths must stay put once rows point at them, so the first round only adds them. */
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < events->rows.count; i++) {
            const combined_total *one = &events->rows.items[i];
            if (one->first->role != ROLE_DATASET) {
                continue;
            }
            scratch.size = 0;
            stage_append_path(&scratch, one->name);
            span path = names_get(paths, names_add(paths, buffer_span(&scratch)));
            combined_total own = {
                path, SPAN(""), false, {one->time.count, one->time.total_ps, one->time.total_ps}};
            combined_total consumer = {
                stage_consumer(path), SPAN(""), false, {0, 0, -one->time.total_ps}};
            if (round == 1 || (round == 2 && combined_find(stages, &consumer) != NULL)) {
                combined_add(stages, round == 1 ? own : consumer);
            }
        }
    }
    stages->failed |= scratch.failed || paths->failed;
    buffer_release(&scratch);
}

/* A stage's `total_ps` is the wait that it is responsible for. */
static void total_waits(const tool_input *input, combined_totals *waits)
{
    FOR_EACH_HOST(view, input)
    {
        for (size_t i = 0; i < view->summary->stage_waits.count; i++) {
            const stage_wait *one = &view->summary->stage_waits.items[i];
            combined_add(waits, (combined_total){summary_name(view->summary, (name_id)one->path),
                                                 SPAN(""),
                                                 false,
                                                 {0, one->waited_ps}});
        }
    }
}

/* A distributed dataset's Generator only draws on a second pipeline. */
static bool only_waits(span path)
{
    return span_ends_with(path, "::Prefetch") || span_ends_with(path, "::Root") ||
           span_ends_with(path, "::Prefetch::Generator");
}

/* NULL if the consumer waited on none. */
static const combined_total *slowest_stage(const combined_totals *waits)
{
    const combined_total *slowest = NULL;
    for (size_t i = 0; i < waits->rows.count; i++) {
        const combined_total *stage = &waits->rows.items[i];
        if (!only_waits(stage->name) &&
            stage->time.total_ps > (slowest == NULL ? 0 : slowest->time.total_ps)) {
            slowest = stage;
        }
    }
    return slowest;
}

static void add_stages(const tool_input *input, const combined_totals *events, table_set *out)
{
    name_table paths = {0};
    combined_totals stages = {0};
    combined_totals waits = {0};
    total_stages(events, &paths, &stages);
    total_waits(input, &waits);
    const combined_total *slowest = slowest_stage(&waits);
    table *rows =
        table_set_add(out, "stages", "tf.data stages, from the output end", INPUT_STAGE_COLUMNS);
    for (size_t i = 0; i < stages.rows.count; i++) {
        const combined_total *stage = &stages.rows.items[i];
        const combined_total *wait = combined_find(&waits, stage);
        table_add(rows, CELL_SPAN(stage_own_name(stage->name)), CELL_SPAN(stage->name),
                  CELL(stage_depth(stage->name)), CELL(stage->time.count),
                  CELL_US(stage->time.total_ps), CELL_US(fmax(stage->time.self_ps, 0)),
                  CELL_TEXT(wait != NULL && wait == slowest ? "yes" : ""),
                  wait == NULL ? CELL_NONE : CELL_US(round(wait->time.total_ps)));
    }
    table_sort(rows, "name", false);
    if (slowest != NULL) {
        table_set_note(out, "The slowest stage is %.*s: the consumer waits on it most.",
                       SPAN_PRINT(slowest->name));
    } else if (stages.rows.count > 0) {
        table_set_note(out, "No stage is called the slowest: no wait on one was measured.");
    }
    out->failed |= stages.failed || waits.failed;
    combined_release(&stages);
    combined_release(&waits);
    names_release(&paths);
}

stepscope_status input_pipeline_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    static const table_column WAIT_COLUMNS[] = {{"name", UNIT_TEXT},
                                                {"count", UNIT_COUNT},
                                                {"total_us", UNIT_US},
                                                {"mean_us", UNIT_US},
                                                {NULL}};
    table *hosts = table_set_add(out, "input", "Wait for input", INPUT_SUMMARY_COLUMNS);
    table *waits = table_set_add(out, "waits", "Events that stand for input", WAIT_COLUMNS);
    combined_totals events = {0};
    combine_work(input, &events);
    for (size_t i = 0; i < events.rows.count; i++) {
        const combined_total *one = &events.rows.items[i];
        if (one->first->part == PART_INPUT) {
            table_add(waits, CELL_SPAN(one->name), CELL(one->time.count),
                      CELL_US(one->time.total_ps),
                      CELL_US(one->time.total_ps / (double)one->time.count));
        }
    }
    table_sort(waits, "total_us", true);
    add_stages(input, &events, out);
    table *steps = table_set_add(out, "per_step", "Each step", INPUT_STEP_COLUMNS);
    FOR_EACH_HOST(view, input)
    {
        add_host_waits(view, hosts, steps);
    }
    tool_note_steps_without_ops(input, out);
    tool_note_unseen_device(input, out);
    if (hosts != NULL && hosts->row_count == 0) {
        table_set_note(out,
                       "The wait in each step is not measured: no step's thread waits for input.");
    }
    out->failed |= events.failed;
    combined_release(&events);
    return table_set_status(out, error);
}
