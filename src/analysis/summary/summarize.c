#include "analysis/summary/summarize.h"

#include "base/parallel.h"

#include <stdlib.h>

time_window window_of_steps(const host_summary *summary, step_range range)
{
    if (!range.is_set) {
        return ALL_TIME;
    }
    uint32_t series = host_summary_main_series(summary);
    time_window window = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        if (one->series == series && one->number >= range.first && one->number <= range.last) {
            int64_t end_ps = one->start_ps + one->duration_ps + step_after_total_ps(one);
            window.begin_ps = MIN_OF(window.begin_ps, one->start_ps);
            window.end_ps = MAX_OF(window.end_ps, end_ps);
        }
    }
    return window;
}

/* Numbers may start again with each epoch, so the window alone does not pick the steps. */
static void keep_steps(host_summary *summary, step_range range, time_window window)
{
    uint32_t series = host_summary_main_series(summary);
    size_t kept = 0;
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        if (one->series == series
                ? one->number >= range.first && one->number <= range.last
                : one->start_ps >= window.begin_ps && one->start_ps < window.end_ps) {
            summary->steps.items[kept++] = *one;
        }
    }
    summary->steps.count = kept;
}

static bool add_counters(const host_trace *trace, time_window window, host_summary *out)
{
    for (size_t index = 0; index < trace->counters.count; index++) {
        const counter *series = &trace->counters.items[index];
        counter_total total = {.name = summary_adopt(out, trace, series->name)};
        for (size_t i = 0; i < series->samples.count; i++) {
            counter_sample sample = series->samples.items[i];
            if (sample.time_ps >= window.begin_ps && sample.time_ps < window.end_ps) {
                total.minimum =
                    total.count == 0 ? sample.value : MIN_OF(total.minimum, sample.value);
                total.maximum =
                    total.count == 0 ? sample.value : MAX_OF(total.maximum, sample.value);
                total.mean += (sample.value - total.mean) / (double)++total.count;
            }
        }
        if (total.count > 0 && !column_push(&out->counters, total)) {
            return false;
        }
    }
    return true;
}

static bool copy_notes(const host_trace *trace, host_summary *out)
{
    bool done = true;
    fact_range facts = host_facts_of(trace, NO_INDEX);
    for (size_t i = 0; i < facts.count && done; i++) {
        summary_fact copy = {summary_adopt(out, trace, facts.items[i].key), 0};
        copy.value = summary_adopt(out, trace, facts.items[i].value);
        done = column_push(&out->environment, copy);
    }
    for (size_t i = 0; i < trace->warnings.count && done; i++) {
        done = column_push(&out->warnings, summary_adopt(out, trace, trace->warnings.items[i]));
    }
    return done;
}

static uint32_t content_of(const host_trace *trace, const host_summary *summary)
{
    uint32_t content = summary->content | (summary->totals.count > 0 ? HAS_EVENTS : 0) |
                       (summary->steps.count > 0 ? HAS_STEPS : 0) |
                       (summary->ops.count > 0 ? HAS_OPS : 0) |
                       (summary->devices.count > 0 ? HAS_DEVICES : 0) |
                       (summary->counters.count > 0 ? HAS_COUNTERS : 0) |
                       (trace->programs.count > 0 ? HAS_PROGRAMS : 0) |
                       ((summary->measured_parts & 1U << PART_INPUT) != 0 ? HAS_INPUT : 0);
    for (size_t i = 0; i < summary->totals.count; i++) {
        const name_total *total = &summary->totals.items[i];
        content |= total->role == ROLE_DATASET || total->part == PART_INPUT ? HAS_INPUT : 0;
        content |= total->role == ROLE_ALLOCATION ? HAS_ALLOCATIONS : 0;
    }
    return content;
}

typedef struct summarizing {
    const host_trace *trace;
    const bool *runs_steps;
    time_window window;
    host_summary *out;
    bool done[2];
} summarizing;

static void run_pass(void *context, size_t index)
{
    summarizing *work = context;
    if (index == 0) {
        work->done[0] = steps_split(work->trace, work->runs_steps, work->out);
    } else {
        work->done[1] = totals_add_up(work->trace, work->window, work->out) &&
                        devices_add_up(work->trace, work->window, work->out) &&
                        add_counters(work->trace, work->window, work->out);
    }
}

stepscope_status host_summarize(const host_trace *trace, step_range range, host_summary *out,
                                stepscope_error *error)
{
    *out = (host_summary){.facts = trace->facts};
    bool *runs_steps = calloc(trace->tracks.count + 1, sizeof *runs_steps);
    summarizing work = {trace, runs_steps, ALL_TIME, out};
    bool done = runs_steps != NULL && steps_find(trace, out, runs_steps) &&
                (out->steps.count > 0 || steps_infer(trace, out, runs_steps));
    if (done && range.is_set) {
        run_pass(&work, 0);
        work.window = window_of_steps(out, range);
        keep_steps(out, range, work.window);
        run_pass(&work, 1);
    } else if (done) {
        parallel_for(ARRAY_COUNT(work.done), run_pass, &work);
    }
    free(runs_steps);
    if (!work.done[0] || !work.done[1] || !copy_notes(trace, out) || out->names.failed) {
        return error_no_memory(error);
    }
    out->content = content_of(trace, out);
    id_map_release(&out->names.by_hash);
    return STEPSCOPE_OK;
}
