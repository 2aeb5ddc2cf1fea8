#include "agent/sources/rings.h"

#include "agent/sources/step_count.h"

static void set_level(trainer *watched, int level)
{
    if (trainer_has_rings(watched)) {
        SHARED_STORE(watched->view.header->level, MAX_OF(watched->view.idle_level, level));
    }
}

/* The history reaches back to the oldest step that it holds, or to when the trainer joined. */
static void take_the_past(window *capture)
{
    trainer *watched = capture->trainer;
    const step_history *history = &watched->history;
    uint64_t first = step_history_first(history);
    uint64_t oldest =
        first == 0 ? watched->joined_ticks : step_history_at(history, first)->record.start;
    capture->start_ticks = capture->snapshot.from_ticks =
        MIN_OF(MAX_OF(capture->start_ticks, oldest), capture->end_ticks);
    ring_snapshot_close(&capture->snapshot);
    /* After the rings, so that every step which has left them is in the history. */
    trainer_update(watched);
    uint64_t detailed_from = ring_snapshot_add_history(&capture->snapshot, history);
    detailed_from = MIN_OF(detailed_from, capture->end_ticks);
    capture->report.detail_ms =
        (int64_t)trainer_ms(watched, (double)(capture->end_ticks - detailed_from));
}

static void begin(window *capture, void *own, void *watching)
{
    (void)watching;
    (void)own;
    ring_snapshot_init(&capture->snapshot, &capture->trainer->view, capture->start_ticks,
                       (int)capture->request->host_tracer_level);
    if (window_is_past(capture)) {
        take_the_past(capture);
    } else {
        ring_snapshot_skip(&capture->snapshot);
        set_level(capture->trainer, capture->snapshot.level);
    }
}

static bool advance(window *capture, void *own)
{
    step_count *steps = own;
    ring_snapshot *snapshot = &capture->snapshot;
    if (window_is_past(capture)) {
        return true;
    }
    if (window_ns_since(capture, snapshot->from_ticks) < -NS_PER_SECOND) {
        ring_snapshot_skip(snapshot); /* A long delay is no reason to fill up. */
    } else {
        double fullness = ring_snapshot_drain(snapshot);
        capture->fullness = MAX_OF(capture->fullness, fullness);
    }
    if (capture->phase != WINDOW_RECORDING) {
        return true;
    }
    int64_t wanted = capture->request->steps;
    if (wanted > 0 && step_count_update(steps, capture->trainer, &snapshot->steps,
                                        capture->start_ticks, wanted)) {
        capture->start_ticks = steps->first_start;
        window_end_at(capture, MIN_OF(steps->last_end, ticks_read(capture->clock.source)));
    } else if (snapshot->is_full && !capture->has_end) {
        window_note(capture, "it was ended early, at the limit of %d events", SNAPSHOT_MAX_RECORDS);
        window_end_at(capture, capture->clock.latest.ticks);
    }
    return true;
}

static void close_window(window *capture, void *own, void *watching)
{
    (void)own;
    (void)watching;
    if (!window_is_past(capture)) {
        ring_snapshot_close(&capture->snapshot);
        capture->report.lost_events = (int64_t)ring_snapshot_lost(&capture->snapshot);
        set_level(capture->trainer, 0);
    }
}

static void write_xspace(window *capture, void *own)
{
    (void)own;
    capture->xspace.clock = &capture->clock;
    capture->xspace.start_ticks = capture->start_ticks;
    capture->xspace.end_ticks = capture->end_ticks;
    reply_file marks = window_begin_file(capture, WORKER_XSPACE);
    xspace_totals totals = ring_xspace_write(&capture->snapshot, &capture->xspace, capture->reply);
    profile_reply_end_file(capture->reply, marks);
    capture->report.events = totals.events;
    capture->report.steps = totals.steps;
    capture->has_data |= totals.events > 0;
}

static void release(window *capture, void *own)
{
    (void)own;
    ring_snapshot_release(&capture->snapshot);
}

/* A trainer without rings has an XSpace too, for what the other sources add. */
const source RINGS_SOURCE = {.window_bytes = sizeof(step_count),
                             .begin = begin,
                             .advance = advance,
                             .close = close_window,
                             .write = write_xspace,
                             .release = release};
