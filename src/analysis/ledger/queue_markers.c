#include "analysis/ledger/queue_markers.h"

#include "model/order.h"
#include "model/pace.h"

#include <stdlib.h>

enum { LEAST_MARKERS = 3 };

/* The last steps of a window have none yet. Nor have any that are still queued, which may be most
 * of them in a loop that seldom waits for its results. */
#define MARKED_SHARE 0.6

/* A marker follows its step's end within this, unless the thread lost its core. */
#define MARKER_DELAY_PS (2 * PS_PER_MS)

static const track *find_queue(const host_trace *trace)
{
    for (size_t i = 0; i < trace->tracks.count; i++) {
        if (trace->tracks.items[i].role == TRACK_DEVICE_QUEUE) {
            return &trace->tracks.items[i];
        }
    }
    return NULL;
}

static bool ends_a_step(const host_trace *trace, const track *queue, uint32_t index)
{
    return (queue->marks[index] & MARK_CUT) == 0 &&
           span_is(event_name(trace, queue, index), QUEUED_STEP_END);
}

bool queue_marks_most_steps(const host_threads *threads)
{
    const host_trace *trace = threads->trace;
    const track *queue = find_queue(trace);
    size_t markers = 0;
    int64_t last_ps = INT64_MIN;
    int64_t deepest_ps = 0;
    for (uint32_t i = 0; queue != NULL && i < queue->count; i++) {
        if (ends_a_step(trace, queue, i)) {
            markers++;
            last_ps = queue->start_ps[i];
            deepest_ps = MAX_OF(deepest_ps, queue->duration_ps[i]);
        }
    }
    size_t steps = 0;
    size_t steps_until_last = 0;
    for (size_t index = 0; markers >= LEAST_MARKERS && index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; threads->is_training[index] && i < line->count; i++) {
            bool is_step = (line->marks[i] & (MARK_STEP | MARK_CUT)) == MARK_STEP;
            bool is_until_last = line->start_ps[i] < last_ps;
            bool may_be_queued = trace->facts.end_ps - event_end_ps(line, i) < deepest_ps;
            steps += is_step && (is_until_last || !may_be_queued);
            steps_until_last += is_step && is_until_last;
        }
    }
    return markers >= LEAST_MARKERS && markers + 1 >= steps_until_last - steps_until_last / 20 &&
           (double)markers >= MARKED_SHARE * (double)steps;
}

/* NO_INDEX if the step that ends then has none. */
static uint32_t find_marker(const host_trace *trace, const track *queue, int64_t end_ps)
{
    uint32_t nearest = NO_INDEX;
    for (uint32_t i = track_first_from(queue, end_ps - MARKER_DELAY_PS);
         i < queue->count && queue->start_ps[i] < end_ps + MARKER_DELAY_PS; i++) {
        if (ends_a_step(trace, queue, i) &&
            (nearest == NO_INDEX ||
             llabs(queue->start_ps[i] - end_ps) < llabs(queue->start_ps[nearest] - end_ps))) {
            nearest = i;
        }
    }
    return nearest;
}

void queue_doubt_unmarked_steps(const host_trace *trace, host_summary *summary)
{
    const track *queue = find_queue(trace);
    uint32_t series = host_summary_main_series(summary);
    bool follows_a_marker = false;
    uint32_t earlier = NO_INDEX;
    for (size_t i = 0; queue != NULL && i < summary->steps.count; i++) {
        step *one = &summary->steps.items[i];
        if (one->series == series) {
            /* A very short step is near the marker of the one before it. */
            uint32_t marker = find_marker(trace, queue, step_end_ps(one));
            bool has_marker = marker != NO_INDEX && marker != earlier;
            earlier = marker;
            one->doubt |= has_marker && follows_a_marker ? 0 : STEP_NOT_MARKED;
            follows_a_marker = has_marker;
        }
    }
}

int64_t queue_step_done_ps(const host_trace *trace, int64_t end_ps)
{
    const track *queue = find_queue(trace);
    uint32_t marker = queue == NULL ? NO_INDEX : find_marker(trace, queue, end_ps);
    return marker == NO_INDEX ? end_ps : MAX_OF(end_ps, event_end_ps(queue, marker));
}

static bool is_shorter(const void *context, uint32_t left, uint32_t right)
{
    return ((const int64_t *)context)[left] < ((const int64_t *)context)[right];
}

bool queue_typical_depth(const host_trace *trace, double *depth_ps)
{
    const track *queue = find_queue(trace);
    ARRAY_OF(int64_t) depths = {0};
    bool done = true;
    for (uint32_t i = 0; queue != NULL && i < queue->count && done; i++) {
        done = !ends_a_step(trace, queue, i) || column_push(&depths, queue->duration_ps[i]);
    }
    *depth_ps = -1;
    if (done && depths.count >= LEAST_MARKERS) {
        uint32_t *order = order_by(depths.count, is_shorter, depths.items);
        done = order != NULL;
        size_t middle = depths.count / 2;
        *depth_ps = done ? (double)depths.items[order[middle]] : -1;
        storage_free(order);
    }
    column_release(&depths);
    return done;
}
