#include "analysis/tools/utilization.h"

#include "analysis/tools/costed_ops.h"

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

void utilization_add(const tool_input *input, const host_view *view, table_set *out)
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
    profiling_add_view(&work, &narrowed, out);
    profiling_estimate(&work, &notes);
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
