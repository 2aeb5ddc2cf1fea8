/* Every recent step of one trainer, with its time and its split, in bounded memory. It outlasts
 * the rings, which hold every scope but for a shorter time. */
#pragma once

#include "base/array.h"
#include "model/step_part.h"
#include "ring/segment_view.h"

enum {
    HISTORY_STEPS = 1 << 16,
    HISTORY_MAX_SERIES = 16,
    SERIES_RECENT = 64,
    HISTORY_CHECKPOINTS = 16,
    HISTORY_PARTS = PART_OTHER, /* The parts that a scope can claim; the rest of a step is other. */
};

typedef struct history_step {
    ring_record record;
    float part_ticks[HISTORY_PARTS];
    float typical_ticks;    /* Of its series at the time, if this step was slow; otherwise 0. */
    float evaluation_ticks; /* In scopes that are named so. */
    /* On its thread, since the step before. Pauses are checkpoints, compiles and evaluation. */
    float input_before_ticks;
    float pause_before_ticks;
    float before_ticks[HISTORY_PARTS];
    uint64_t paced_start; /* See device_pace.h. */
    uint64_t paced_end;
    uint32_t ring;
    bool lacks_marker; /* Its job has markers, but its paced times are only the host's. */
    bool is_disturbed; /* A framework's tracer slowed it, or paused it by stopping. */
} history_step;

/* The steps of one name. */
typedef struct step_series {
    uint32_t name;
    uint64_t count;
    uint64_t slow_count;
    uint64_t total_ticks;
    uint64_t latest_index;          /* In the history. */
    uint64_t recent[SERIES_RECENT]; /* Durations, by `count` modulo the size. */
} step_series;

typedef struct ring_follower ring_follower;

/* Hears of each counter, and of each scope that has a part. One of evaluation has a `part` that is
 * above PART_OTHER. */
typedef struct record_listener {
    void (*hear)(void *context, const ring_record *record, unsigned part);
    void *context;
} record_listener;

typedef struct step_history {
    history_step *steps;
    uint64_t count; /* Ever seen. */
    step_series series[HISTORY_MAX_SERIES];
    size_t series_count;
    uint64_t latest_end_ticks;
    ring_record checkpoints[HISTORY_CHECKPOINTS]; /* The latest, by their count modulo the size. */
    uint64_t checkpoint_count;
    ARRAY_OF(ring_follower *) followers;
    ARRAY_OF(ring_record) markers; /* Until device_pace_update() takes them. */
    uint8_t *part_of_name;
    record_listener listener;
} step_history;

/* Sees each new step before it joins its series, which is NULL past HISTORY_MAX_SERIES names. */
typedef void step_observer(void *context, history_step *step, step_series *series);

bool step_history_init(step_history *history);
void step_history_release(step_history *history);

/* Reads what is new in the rings. */
void step_history_update(step_history *history, segment_view *view, step_observer *observe,
                         void *context);

static inline uint64_t step_history_first(const step_history *history)
{
    return history->count > HISTORY_STEPS ? history->count - HISTORY_STEPS : 0;
}

static inline history_step *step_history_at(const step_history *history, uint64_t index)
{
    return &history->steps[index % HISTORY_STEPS];
}

static inline void step_series_add(step_series *series, uint64_t ticks, uint64_t history_index)
{
    series->recent[series->count++ % SERIES_RECENT] = ticks;
    series->total_ticks += ticks;
    series->latest_index = history_index;
}

/* Of the recent durations; 0 if there are none. */
uint64_t step_series_percentile(const step_series *series, int percent);
