#include "analysis/summary/summarize.h"

#include "analysis/ledger/ledger.h"
#include "analysis/summary/collectives.h"
#include "analysis/summary/devices.h"
#include "analysis/summary/stack_totals.h"
#include "analysis/summary/stage_waits.h"
#include "analysis/summary/steps_inferred.h"
#include "analysis/summary/steps_marked.h"
#include "analysis/summary/steps_sampled.h"
#include "analysis/summary/steps_split.h"
#include "analysis/summary/totals.h"
#include "base/parallel.h"
#include "model/gpu/counters.h"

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

static bool copy_facts(const host_trace *trace, host_summary *out)
{
    bool done = true;
    fact_range facts = host_facts_of(trace, NO_INDEX);
    for (size_t i = 0; i < facts.count && done; i++) {
        summary_fact copy = {summary_adopt(out, trace, facts.items[i].key), 0};
        copy.value = summary_adopt(out, trace, facts.items[i].value);
        done = column_push(&out->environment, copy);
    }
    return done;
}

static bool copy_warnings(const host_trace *trace, host_summary *out)
{
    bool done = true;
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
    for (size_t i = 0; i < summary->counters.count; i++) {
        span name = summary_name(summary, (name_id)summary->counters.items[i].name);
        content |= counter_is_of_gpu(name) ? HAS_GPU_COUNTERS : 0;
    }
    return content;
}

typedef struct summarizing {
    const host_trace *trace;
    const bool *is_training;
    time_window window;
    bool after_ops;
    host_summary *out;
    stretch_list sampled;
    ledger_reading ledger;
    bool done[2];
} summarizing;

static void run_pass(void *context, size_t index)
{
    summarizing *work = context;
    if (index == 0) {
        stretch_list idle = {0};
        host_threads threads = {work->trace, work->is_training, &work->sampled};
        work->done[0] =
            steps_split(work->trace, work->is_training, work->after_ops, work->out, &idle) &&
            (work->out->steps.count == 0 ||
             ledger_read(&work->ledger, &threads, &idle, work->after_ops));
        column_release(&idle);
    } else {
        work->done[1] = totals_add_up(work->trace, work->window, work->out) &&
                        devices_add_up(work->trace, work->window, work->out) &&
                        collectives_add_up(work->trace, work->window, work->out) &&
                        stage_waits_add_up(work->trace, work->window, work->out) &&
                        add_counters(work->trace, work->window, work->out);
    }
}

/* Keeps the steps that have ended by then. The window stops short of the first that has not. */
static time_window keep_steps_before(host_summary *summary, int64_t end_ps)
{
    time_window window = {INT64_MIN, end_ps};
    uint32_t series = host_summary_main_series(summary);
    size_t kept = 0;
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        if (one->start_ps + one->duration_ps <= end_ps) {
            summary->steps.items[kept++] = *one;
        } else if (one->series == series) {
            window.end_ps = MIN_OF(window.end_ps, one->start_ps);
        }
    }
    summary->steps.count = kept;
    return window;
}

/* Stopping a tracer pauses its worker, and the others wait for it in the next step, so that step
 * is left out as well. */
static time_window keep_steps_after(host_summary *summary, int64_t begin_ps)
{
    size_t first = MIN_OF(summary_first_step_from(summary, begin_ps) + 1, summary->steps.count);
    summary->steps.count -= first;
    if (summary->steps.count == 0) {
        return (time_window){INT64_MAX, INT64_MAX};
    }
    memmove(summary->steps.items, summary->steps.items + first,
            summary->steps.count * sizeof(step));
    return (time_window){summary->steps.items[0].start_ps, INT64_MAX};
}

/* Files that do not tell the time of day leave only the last op to go by. */
static int64_t last_op_end_ps(const host_trace *trace)
{
    int64_t end_ps = trace->facts.begin_ps;
    for (size_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; i < line->count; i++) {
            if (track_is_stream(line) || event_role_of(trace, line, i) == ROLE_OP) {
                end_ps = MAX_OF(end_ps, event_end_ps(line, i));
            }
        }
    }
    return end_ps;
}

static int64_t time_of_tracer_end(const host_trace *trace, int64_t unix_ns)
{
    if (trace->facts.origin_unix_ns == 0) {
        return last_op_end_ps(trace);
    }
    __int128 time_ps = ((__int128)unix_ns - trace->facts.origin_unix_ns) * PS_PER_NS;
    return (int64_t)MAX_OF(MIN_OF(time_ps, TIME_LIMIT_PS), -TIME_LIMIT_PS);
}

typedef enum summary_extent { WHOLE_CAPTURE, WHILE_OPS_LAST, AFTER_OPS } summary_extent;

static bool summarize(const host_trace *trace, step_range range, summary_extent extent,
                      host_summary *out)
{
    *out = (host_summary){.facts = trace->facts};
    bool *runs_steps = calloc(trace->tracks.count + 1, sizeof *runs_steps);
    summarizing work = {trace, runs_steps, ALL_TIME, .out = out};
    stack_tree stacks = {0};
    bool done = runs_steps != NULL && steps_find(trace, out, runs_steps) &&
                (out->steps.count > 0 || steps_infer(trace, out, runs_steps)) &&
                stack_tree_read(&stacks, trace, runs_steps, out) &&
                (out->steps.count > 0 || stacks.training == NULL ||
                 steps_from_samples(stacks.training, out)) &&
                steps_find_training_threads(trace, runs_steps) &&
                stacks_find_waits(&stacks, out, &work.sampled);
    const tracer_ends *ends = &trace->tracer_ends;
    if (done && extent == WHILE_OPS_LAST) {
        work.window = keep_steps_before(out, time_of_tracer_end(trace, ends->first_unix_ns));
    } else if (done && extent == AFTER_OPS) {
        work.window = keep_steps_after(out, time_of_tracer_end(trace, ends->last_unix_ns));
        work.after_ops = ends->own_unix_ns != 0;
    }
    if (done && range.is_set) {
        run_pass(&work, 0);
        time_window of_range = window_of_steps(out, range);
        work.window.begin_ps = MAX_OF(work.window.begin_ps, of_range.begin_ps);
        work.window.end_ps = MIN_OF(work.window.end_ps, of_range.end_ps);
        keep_steps(out, range, work.window);
        run_pass(&work, 1);
    } else if (done) {
        parallel_for(ARRAY_COUNT(work.done), run_pass, &work);
    }
    free(runs_steps);
    done = work.done[0] && work.done[1] && copy_facts(trace, out) &&
           (out->steps.count == 0 || ledger_add_up(&work.ledger, out)) &&
           stacks_add_up(&stacks, trace, work.window, &work.ledger.owned, out) &&
           (extent != WHOLE_CAPTURE || copy_warnings(trace, out));
    stack_tree_release(&stacks);
    ledger_reading_release(&work.ledger);
    column_release(&work.sampled);
    if (!done || out->names.failed) {
        return false;
    }
    out->content = content_of(trace, out);
    id_map_release(&out->names.by_hash);
    return true;
}

static bool summarize_part(const host_trace *trace, step_range range, summary_extent extent,
                           host_summary **out)
{
    *out = calloc(1, sizeof **out);
    return *out != NULL && summarize(trace, range, extent, *out);
}

static bool has_step_past(const host_summary *summary, int64_t time_ps)
{
    for (size_t i = 0; i < summary->steps.count; i++) {
        if (summary->steps.items[i].start_ps + summary->steps.items[i].duration_ps > time_ps) {
            return true;
        }
    }
    return false;
}

stepscope_status host_summarize(const host_trace *trace, step_range range, host_summary *out,
                                stepscope_error *error)
{
    const tracer_ends *ends = &trace->tracer_ends;
    bool done = summarize(trace, range, WHOLE_CAPTURE, out);
    if (done && ends->first_unix_ns != 0 &&
        has_step_past(out, time_of_tracer_end(trace, ends->first_unix_ns))) {
        out->ops_end_ps =
            ends->own_unix_ns == 0 ? INT64_MAX : time_of_tracer_end(trace, ends->own_unix_ns);
        done = summarize_part(trace, range, WHILE_OPS_LAST, &out->with_ops) &&
               summarize_part(trace, range, AFTER_OPS, &out->after_ops);
    }
    return done ? STEPSCOPE_OK : error_no_memory(error);
}
