#include "agent/triggers.h"

#include "agent/alarm.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    WARM_UP_STEPS = 10,
    PHASE_STEPS = 3,    /* After this many steps of other names, a series starts cold, */
    COLD_ALLOWANCE = 5, /* and may be this many times slower again before it counts. */
    HANG_GAPS = 3,      /* A hang is this many times the longest gap between steps so far. */
    CONTEXT_MS = 10000, /* What is saved from before the trouble began. */
    DEATH_CONTEXT_MS = 30000,
    SLOWDOWN_CAPTURE_MS = 2000,
};

#define SLOWDOWN_FACTOR 1.3

static capture_request request_of(const trainer *source, trigger_kind kind, double last_ms)
{
    capture_request request = capture_request_defaults();
    request.trigger = kind;
    request.host_tracer_level =
        kind == TRIGGER_SLOWDOWN ? request.host_tracer_level : STEPSCOPE_LEVEL_VERBOSE;
    request.duration_ms = SLOWDOWN_CAPTURE_MS;
    request.last_ms = (int64_t)MIN_OF(last_ms, CAPTURE_MAX_LAST_MS);
    text_copy(request.trigger_worker, sizeof request.trigger_worker, span_of(source->name));
    return request;
}

/* The step must stand out from the median, from the usual worst, and in absolute time. */
static void check_slow_step(trainer *source, history_step *step, const step_series *series)
{
    const trigger_settings *settings = &source->agent->triggers;
    double allowance =
        source->history.count - series->latest_index > PHASE_STEPS ? COLD_ALLOWANCE : 1;
    double margin_ms = allowance * (double)settings->slow_margin_ns / NS_PER_MS;
    double step_ms = trainer_ms(source, (double)record_ticks(&step->record));
    if (series->count < WARM_UP_STEPS || step_ms < margin_ms) {
        return;
    }
    uint64_t median_ticks = MAX_OF(step_series_percentile(series, 50), 1);
    double median_ms = trainer_ms(source, (double)median_ticks);
    double worst_ms = trainer_ms(source, (double)step_series_percentile(series, 90));
    if (step_ms < allowance * settings->slow_factor * median_ms ||
        step_ms < (1 + settings->slow_factor) / 2 * worst_ms || step_ms < median_ms + margin_ms) {
        return;
    }
    step->typical_ticks = (float)median_ticks;
    capture_request request = request_of(source, TRIGGER_SLOW_STEP,
                                         step_ms + MAX_OF(CONTEXT_MS, WARM_UP_STEPS * median_ms));
    span name = segment_view_name(&source->view, series->name);
    snprintf(request.reason, sizeof request.reason,
             "%.*s step %" PRId64 " on %s took %.0f ms, against a usual %.3g ms",
             (int)MIN_OF(name.size, 60), name.data, (int64_t)step->record.value, source->name,
             step_ms, median_ms);
    alarm_raise(source, &request);
}

/* A slowdown is a median well above the best that it has been, for as long as a hang would take. */
static void check_slowdown(trainer *source, const history_step *step, step_series *series)
{
    if (series->count < SERIES_RECENT || series->count % (SERIES_RECENT / 4) != 0) {
        return;
    }
    uint64_t median = step_series_percentile(series, 50);
    if (series->best_median_ticks == 0 || median < series->best_median_ticks) {
        series->best_median_ticks = median;
    }
    if ((double)median < SLOWDOWN_FACTOR * (double)series->best_median_ticks) {
        series->slower_since_ticks = 0;
    } else if (series->slower_since_ticks == 0) {
        series->slower_since_ticks = step->record.end;
    } else if (trainer_ms(source, (double)(step->record.end - series->slower_since_ticks)) *
                   NS_PER_MS >
               (double)source->agent->triggers.hang_ns) {
        capture_request request = request_of(source, TRIGGER_SLOWDOWN, 0);
        snprintf(request.reason, sizeof request.reason,
                 "steps on %s have slowed from %.3g ms to %.3g ms", source->name,
                 trainer_ms(source, (double)series->best_median_ticks),
                 trainer_ms(source, (double)median));
        alarm_raise(source, &request);
    }
}

void triggers_observe_step(void *context, history_step *step, step_series *series)
{
    trainer *source = context;
    if (series == NULL || step->record.start < source->disturbed_until_ticks) {
        return;
    }
    check_slow_step(source, step, series);
    if (source->agent->triggers.is_on[TRIGGER_SLOWDOWN]) {
        check_slowdown(source, step, series);
    }
}

/* Before the second step there is no telling a hang from a compilation. */
bool triggers_is_hung(const trainer *source)
{
    double quiet_ns = (double)trainer_quiet_ns(source);
    double longest_gap_ns = (double)source->history.longest_gap_ticks * source->clock.ns_per_tick;
    return source->history.count >= 2 && quiet_ns > (double)source->agent->triggers.hang_ns &&
           quiet_ns > HANG_GAPS * longest_gap_ns;
}

void triggers_check_hang(trainer *source)
{
    if (!triggers_is_hung(source) || source->hang_reported_count == source->history.count) {
        return;
    }
    source->hang_reported_count = source->history.count;
    double quiet_ms = (double)trainer_quiet_ns(source) / NS_PER_MS;
    capture_request request = request_of(source, TRIGGER_HANG, quiet_ms + CONTEXT_MS);
    snprintf(request.reason, sizeof request.reason, "no step has finished on %s for %.0f s",
             source->name, quiet_ms / 1000);
    alarm_raise(source, &request);
}

void triggers_report_death(trainer *source)
{
    capture_request request = request_of(source, TRIGGER_DEATH, DEATH_CONTEXT_MS);
    snprintf(request.reason, sizeof request.reason, "%s %s", source->name, source->cause_of_death);
    alarm_raise(source, &request);
}
