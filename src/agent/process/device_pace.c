#include "agent/process/device_pace.h"

/* No queue is this deep, so the markers have stopped without a word. */
enum { MOST_WAITING_STEPS = 1 << 14 };

typedef struct pacing {
    device_pace *pace;
    step_history *history;
    step_observer *observe;
    void *context;
} pacing;

/* `done_ticks` is 0 for a step that only the host has timed. */
static void pace_next(const pacing *work, uint64_t done_ticks)
{
    device_pace *self = work->pace;
    history_step *step = step_history_at(work->history, self->count);
    step->lacks_marker = done_ticks == 0 && self->awaits_markers;
    step->paced_start = step->record.start;
    step->paced_end = MAX_OF(record_end(&step->record), done_ticks);
    /* One that began before the step before it ended holds that step, or runs beside it. */
    bool follows =
        self->count > step_history_first(work->history) &&
        step_history_at(work->history, self->count - 1)->record.end <= step->record.start;
    if (done_ticks != 0 && follows) {
        step->paced_start = MIN_OF(MAX_OF(step->record.start, self->done_ticks), step->paced_end);
    }
    self->done_ticks = step->paced_end;

    step_series *series = NULL;
    for (size_t i = 0; i < work->history->series_count; i++) {
        if (work->history->series[i].name == label_name(step->record.label)) {
            series = &self->series[i];
            series->name = work->history->series[i].name;
        }
    }
    work->observe(work->context, step, series);
    if (series != NULL) {
        step_series_add(series, step->paced_end - step->paced_start, self->count);
    }
    self->count++;
}

/* The index after the last step that had ended by then. */
static uint64_t steps_until(const pacing *work, uint64_t ticks)
{
    uint64_t end = work->pace->count;
    while (end < work->history->count && step_history_at(work->history, end)->record.end <= ticks) {
        end++;
    }
    return end;
}

static void pace_by_host(const pacing *work, uint64_t end)
{
    while (work->pace->count < end) {
        pace_next(work, 0);
    }
}

/* The trainer marks any step that is long, so a stall belongs to the last of those that share. */
static void pace_by_marker(const pacing *work, uint64_t end, uint64_t done_ticks)
{
    device_pace *self = work->pace;
    uint64_t first_start = step_history_at(work->history, self->count)->record.start;
    uint64_t from = MIN_OF(self->done_ticks != 0 ? self->done_ticks : first_start, done_ticks);
    uint64_t mean = (done_ticks - from) / (end - self->count);
    uint64_t share =
        self->step_ticks == 0 || mean / 2 <= self->step_ticks ? mean : self->step_ticks;
    self->step_ticks = mean;
    while (self->count + 1 < end) {
        from += share;
        pace_next(work, from);
    }
    pace_next(work, done_ticks);
}

void device_pace_update(device_pace *self, step_history *history, double ns_per_tick, bool is_last,
                        step_observer *observe, void *context)
{
    pacing work = {self, history, observe, context};
    self->count = MAX_OF(self->count, step_history_first(history));
    for (size_t i = 0; i < history->markers.count; i++) {
        const ring_record *marker = &history->markers.items[i];
        uint64_t end = steps_until(&work, marker->start);
        if (marker->end == MARKER_STEP_END) {
            self->ahead_ticks = marker_ticks(marker, ns_per_tick);
            if (!self->has_marker) {
                /* It waited for whatever was queued before the markers began. */
                pace_by_host(&work, end);
                self->done_ticks = marker->start + self->ahead_ticks;
            } else if (end > self->count) {
                pace_by_marker(&work, end, marker->start + self->ahead_ticks);
            }
            self->has_marker = true;
        } else if (marker->end == MARKERS_BEGIN || marker->end == MARKERS_END) {
            self->awaits_markers = true;
            pace_by_host(&work, end);
            self->awaits_markers = marker->end == MARKERS_BEGIN;
            self->has_marker = false;
            self->step_ticks = 0;
        }
    }
    history->markers.count = 0;
    if (!self->awaits_markers || is_last || history->count - self->count > MOST_WAITING_STEPS) {
        pace_by_host(&work, history->count);
        self->awaits_markers = self->has_marker = false;
    }
}
