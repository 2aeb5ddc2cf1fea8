#include "agent/trigger/slow_step.h"

#include "agent/process/scopes.h"
#include "agent/trigger/idle.h"
#include "agent/trigger/recurrence.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WARM_UP_STEPS = 10,
    PHASE_STEPS = 3,    /* After this many steps of other names, a series starts cold, */
    COLD_ALLOWANCE = 5, /* and may be this many times slower again before it counts. */
    LEAST_PERIOD_STEPS = 5,
    LEAST_HOLD_MS = 150, /* By then every trainer's rings have been read, with its checkpoints. */
    SLOWDOWN_CAPTURE_MS = 2000,
};

#define SLOWDOWN_FACTOR 1.3

typedef struct series_watch {
    recurrence pauses;
    uint64_t latest_long_step; /* Its number within the series, counted from 1. */
    uint64_t best_median_ticks;
    uint64_t slower_since_ticks;
} series_watch;

typedef struct held_step {
    step_series *series; /* NULL unless one is held. */
    ring_record record;
    uint64_t history_index;
    uint64_t count; /* Of its series, with it. */
    double median_ms;
    double lost_ms;
    uint64_t period_steps; /* If above 0, another like it within so many steps makes it routine. */
    double repaid_ms;      /* By the quick steps that followed it. */
    bool is_repaying;
} held_step;

typedef struct slow_steps {
    trainer *trainer;
    trigger_captures *captures;
    series_watch series[HISTORY_MAX_SERIES];
    double checkpoint_ms; /* What they have taken lately. */
    held_step held;
} slow_steps;

static double ms_since(const trainer *watched, uint64_t ticks)
{
    return trainer_ms(watched, (double)(int64_t)(watched->clock.latest.ticks - ticks));
}

static void report_held(slow_steps *self)
{
    trainer *watched = self->trainer;
    held_step held = self->held;
    self->held.series = NULL;
    double step_ms = trainer_ms(watched, (double)record_ticks(&held.record));
    double context_ms = MAX_OF(TRIGGER_CONTEXT_MS, WARM_UP_STEPS * held.median_ms);
    capture_request request = trigger_request(
        watched, TRIGGER_SLOW_STEP, MAX_OF(ms_since(watched, held.record.start), 0) + context_ms);
    request.stall_ms = (int64_t)MIN_OF(held.lost_ms, CAPTURE_MAX_LAST_MS);
    request.stall_end_unix_ns = tick_clock_unix_ns(&watched->clock, held.record.end);
    if (held.record.start < watched->resumed_ticks ||
        trigger_is_peers_checkpoint(self->captures, &request)) {
        return;
    }
    held.series->slow_count++;
    if (held.history_index >= step_history_first(&watched->history)) {
        step_history_at(&watched->history, held.history_index)->typical_ticks =
            (float)(held.median_ms / trainer_ms(watched, 1));
    }
    span name = segment_view_name(&watched->view, held.series->name);
    snprintf(request.reason, sizeof request.reason,
             "%.*s step %" PRId64 " on %s took %.0f ms, against a usual %.3g ms",
             (int)MIN_OF(name.size, 60), name.data, (int64_t)held.record.value, watched->name,
             step_ms, held.median_ms);
    trigger_fire(self->captures, watched, &request);
}

/* Its time without its checkpoint, unless that is far longer than the earlier ones. */
static double unexplained_ms(slow_steps *self, const history_step *step)
{
    const trigger_settings *settings = &self->captures->settings;
    double step_ms = trainer_ms(self->trainer, (double)(step->paced_end - step->paced_start));
    double checkpoint_ms = trainer_ms(self->trainer, step->part_ticks[PART_CHECKPOINT]);
    double usual_ms = self->checkpoint_ms;
    if (checkpoint_ms * NS_PER_MS < (double)settings->slow_margin_ns) {
        return step_ms - checkpoint_ms;
    }
    self->checkpoint_ms = MAX_OF(checkpoint_ms, 0.9 * usual_ms);
    bool is_far_longer = usual_ms > 0 && checkpoint_ms > settings->slow_factor * usual_ms;
    return step_ms - (is_far_longer ? usual_ms : checkpoint_ms);
}

/* It must stand out from the median, from the usual worst, and in absolute time. */
static bool stands_out(const slow_steps *self, const step_series *series, double step_ms,
                       double *median_ms)
{
    const trainer *watched = self->trainer;
    const trigger_settings *settings = &self->captures->settings;
    double allowance =
        watched->paced.count - series->latest_index > PHASE_STEPS ? COLD_ALLOWANCE : 1;
    double margin_ms = allowance * (double)settings->slow_margin_ns / NS_PER_MS;
    if (step_ms < margin_ms) {
        return false;
    }
    *median_ms = trainer_ms(watched, (double)MAX_OF(step_series_percentile(series, 50), 1));
    double worst_ms = trainer_ms(watched, (double)step_series_percentile(series, 90));
    return step_ms >= allowance * settings->slow_factor * *median_ms &&
           step_ms >= (1 + settings->slow_factor) / 2 * worst_ms &&
           step_ms >= *median_ms + margin_ms;
}

/* If the steps since the last long one took far less than this one, they may only have queued. */
static uint64_t period_to_await(const slow_steps *self, uint64_t distance, double median_ms,
                                double lost_ms)
{
    double times = trainer_recorder(self->trainer) != NULL ? 2 : 10;
    return lost_ms > times * (double)distance * median_ms ? 2 * distance + 10 : 0;
}

static void judge_long_step(slow_steps *self, const history_step *step, step_series *series,
                            series_watch *watch, double median_ms, double lost_ms)
{
    trainer *watched = self->trainer;
    uint64_t count = series->count + 1;
    uint64_t distance = count - watch->latest_long_step;
    watch->latest_long_step = count;
    if (count <= WARM_UP_STEPS) {
        return;
    }
    job_moment when = {count,
                       trainer_ms(watched, (double)(step->paced_end - watched->joined_ticks))};
    pause_pattern *pattern = recurrence_note(&watch->pauses, lost_ms, when);
    const held_step *held = &self->held;
    if (held->series == series && distance >= LEAST_PERIOD_STEPS &&
        count - held->count <= held->period_steps &&
        pauses_are_alike(MAX_OF(held->lost_ms, lost_ms), MIN_OF(held->lost_ms, lost_ms))) {
        pattern->is_routine = true;
        self->held.series = NULL;
    }
    if (pattern->is_routine) {
        return;
    }
    if (held->series != NULL) {
        report_held(self);
    }
    self->held = (held_step){.series = series,
                             .record = step_paced_record(step),
                             .history_index = watched->paced.count,
                             .count = count,
                             .median_ms = median_ms,
                             .lost_ms = lost_ms,
                             .period_steps = period_to_await(self, distance, median_ms, lost_ms),
                             .is_repaying = true};
}

/* After the wait for a full queue, steps take no time until it is full again. */
static void count_repayment(held_step *held, double step_ms)
{
    double steps = (double)(held->series->count + 1 - held->count);
    held->repaid_ms += held->is_repaying ? held->median_ms - step_ms : 0;
    held->is_repaying = held->is_repaying && held->repaid_ms > steps * held->median_ms / 2;
    held->series = held->repaid_ms > held->lost_ms / 2 ? NULL : held->series;
}

/* A slowdown is a median well above the best that it has been, for as long as a hang would take. */
static void check_slowdown(slow_steps *self, const history_step *step, const step_series *series,
                           series_watch *watch)
{
    trainer *watched = self->trainer;
    if (series->count < SERIES_RECENT || series->count % (SERIES_RECENT / 4) != 0) {
        return;
    }
    uint64_t median = step_series_percentile(series, 50);
    if (watch->best_median_ticks == 0 || median < watch->best_median_ticks) {
        watch->best_median_ticks = median;
    }
    if ((double)median < SLOWDOWN_FACTOR * (double)watch->best_median_ticks) {
        watch->slower_since_ticks = 0;
    } else if (watch->slower_since_ticks == 0) {
        watch->slower_since_ticks = step->paced_end;
    } else if (trainer_ms(watched, (double)(step->paced_end - watch->slower_since_ticks)) *
                   NS_PER_MS >
               (double)self->captures->settings.hang_ns) {
        capture_request request = trigger_request(watched, TRIGGER_SLOWDOWN, 0);
        request.duration_ms = SLOWDOWN_CAPTURE_MS;
        snprintf(request.reason, sizeof request.reason,
                 "steps on %s have slowed from %.3g ms to %.3g ms", watched->name,
                 trainer_ms(watched, (double)watch->best_median_ticks),
                 trainer_ms(watched, (double)median));
        trigger_fire(self->captures, watched, &request);
    }
}

/* The last step of an evaluation also computes its metrics. */
static bool may_end_evaluation(const slow_steps *self)
{
    const held_step *held = &self->held;
    return held->series != NULL && held->series->count == held->count &&
           scope_name_is_evaluation(self->trainer, held->series->name);
}

static void on_step(void *context, history_step *step, step_series *series)
{
    slow_steps *self = context;
    const trainer *watched = self->trainer;
    if (self->held.series != series && may_end_evaluation(self)) {
        self->held.series = NULL;
    }
    /* Requests differ in size, so a long call of a model is no fault. */
    if (series == NULL || step->is_disturbed || step_name_is_inference(watched, series->name)) {
        return;
    }
    series_watch *watch = &self->series[series - watched->paced.series];
    double step_ms = unexplained_ms(self, step);
    double median_ms = 0;
    if (self->held.series == series) {
        count_repayment(&self->held, step_ms);
    }
    if (stands_out(self, series, step_ms, &median_ms)) {
        judge_long_step(self, step, series, watch, median_ms, step_ms - median_ms);
    }
    if (self->captures->settings.is_on[TRIGGER_SLOWDOWN]) {
        check_slowdown(self, step, series, watch);
    }
}

static void on_poll(void *context)
{
    slow_steps *self = context;
    const held_step *held = &self->held;
    if (held->series == NULL || may_end_evaluation(self)) {
        return;
    }
    double held_ms = ms_since(self->trainer, held->record.end);
    bool awaits_period = held->series->count - held->count < held->period_steps &&
                         held_ms < 3 * held->lost_ms + 1000;
    bool awaits_repayment = held->is_repaying && held_ms < held->lost_ms / 2 + 2 * held->median_ms;
    if (held_ms > LEAST_HOLD_MS && !awaits_period && !awaits_repayment) {
        report_held(self);
    }
}

static void on_departure(void *context)
{
    slow_steps *self = context;
    if (self->held.series != NULL && self->trainer->state != TRAINER_DIED &&
        !may_end_evaluation(self)) {
        report_held(self);
    }
}

bool slow_steps_attach(trainer *watched, trigger_captures *captures)
{
    static const trainer_observer OBSERVER = {
        .on_poll = on_poll, .on_paced_step = on_step, .on_exit = on_departure, .release = free};
    slow_steps *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return false;
    }
    self->trainer = watched;
    self->captures = captures;
    return trainer_observe(watched, &OBSERVER, self);
}
