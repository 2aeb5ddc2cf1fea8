/* One trainer's share of a recording: its window over the rings, and its framework's profiler.
 *
 *     WAITING --started--> RECORDING --window over--> STOPPING --stopped--> CLOSED
 *
 * With no framework it starts at RECORDING and skips STOPPING. A plugin that does not answer in
 * time is given up on, and the rings are delivered all the same. */
#pragma once

#include "agent/step_count.h"
#include "capture/result.h"

typedef enum take_phase { TAKE_WAITING, TAKE_RECORDING, TAKE_STOPPING, TAKE_CLOSED } take_phase;

typedef struct take {
    trainer *trainer;
    const capture_request *request;
    take_phase phase;
    worker_report report;
    collector collector;
    tick_clock clock;
    int64_t start_unix_ns;
    uint64_t start_ticks;
    uint64_t end_ticks;
    bool holds_trainer;
    step_count steps;

    trainer_listener listener;
    char plugin[64];
    char *folder;
    int64_t plugin_started_ns;
    int64_t plugin_stopped_ns;
    bool plugin_marks_steps;
    int64_t asked_ns;    /* When the plugin was asked to stop, or for the stacks. */
    int64_t progress_ns; /* When the trainer was last seen working on that, */
    int64_t cpu_ns;      /* and its CPU time then. */
    bool wants_stacks;
    buffer python_stacks;
} take;

/* `self` must stay where it is. A trainer that is being recorded already gives a busy report. */
void take_begin(take *self, trainer *source, const capture_request *request, int64_t start_unix_ns);

/* Drains the rings and moves on as far as it can. Returns how full the fullest ring was. */
double take_advance(take *self, bool should_stop);

/* Adds to the report's message. */
void take_note(take *self, const char *format, ...) PRINTF_LIKE(2);

void take_release(take *self);
