#include "agent/capture/worker_capture.h"

#include "agent/process/trainer_list.h"
#include "agent/sources/sources.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_STEP_TIMEOUT_NS (60 * NS_PER_SECOND)

/* A rank that is exiting while another dies may be the cause, which its exit status will show. */
#define EXIT_STATUS_TIMEOUT_NS (4 * NS_PER_SECOND)

#define CALL_SOURCES(self, function, ...)                                                          \
    for (size_t i = 0; (self)->own != NULL && i < SOURCE_COUNT; i++) {                             \
        if ((self)->own[i] != NULL && SOURCES[i]->function != NULL) {                              \
            SOURCES[i]->function(&(self)->window, (self)->own[i], ##__VA_ARGS__);                  \
        }                                                                                          \
    }

static void free_own(worker_capture *self)
{
    for (size_t i = 0; self->own != NULL && i < SOURCE_COUNT; i++) {
        free(self->own[i]);
    }
    free(self->own);
    self->own = NULL;
}

static bool allocate_own(worker_capture *self)
{
    self->own = calloc(SOURCE_COUNT, sizeof *self->own);
    for (size_t i = 0; self->own != NULL && i < SOURCE_COUNT; i++) {
        if (source_applies(SOURCES[i], self->window.trainer) &&
            (self->own[i] = calloc(1, SOURCES[i]->window_bytes + 1)) == NULL) {
            free_own(self);
        }
    }
    return self->own != NULL;
}

static void place_in_the_past(window *capture)
{
    const trainer *watched = capture->trainer;
    int64_t last_ns = capture->request->last_ms * NS_PER_MS;
    capture->start_ticks = window_ticks_at(capture, capture->start_unix_ns - last_ns);
    capture->end_ticks = watched->state == TRAINER_RUNNING
                             ? capture->clock.latest.ticks
                             : window_ticks_at(capture, watched->departed_ns +
                                                            capture->clock.unix_minus_monotonic_ns);
    capture->phase = WINDOW_STOPPING;
}

void worker_capture_begin(worker_capture *self, trainer *watched, const capture_request *request,
                          int64_t start_unix_ns, size_t local_count)
{
    trainer_update(watched);
    *self = (worker_capture){.window = {.trainer = trainer_retain(watched),
                                        .request = request,
                                        .local_count = local_count,
                                        .phase = WINDOW_CLOSED,
                                        .clock = watched->clock,
                                        .start_unix_ns = start_unix_ns}};
    window *capture = &self->window;
    text_copy(capture->report.name, sizeof capture->report.name, span_of(watched->name));
    if (!window_is_past(capture) && watched->is_recording) {
        worker_report_set(&capture->report, WORKER_BUSY, CAPTURE_BUSY_MESSAGE);
        return;
    }
    if (!allocate_own(self)) {
        worker_report_set(&capture->report, WORKER_FAILED, "its agent ran out of memory");
        return;
    }
    if (window_is_past(capture)) {
        place_in_the_past(capture);
    } else {
        capture->start_ticks = window_ticks_at(capture, start_unix_ns);
        capture->phase = WINDOW_STARTING;
        watched->is_recording = self->holds_trainer = true;
    }
    watched->saved[request->trigger] = (saved_mark){clock_monotonic_ns(), watched->history.count};
    if (request->trigger == TRIGGER_DEATH) {
        watched->is_cause_saved = request->failure.kind != FAILURE_LOST_PEER;
    }
    CALL_SOURCES(self, begin, sources_watching(watched, SOURCES[i]))
}

static void end_if_due(window *capture)
{
    const capture_request *request = capture->request;
    const trainer *watched = capture->trainer;
    int64_t elapsed_ns = window_ns_since(capture, capture->start_ticks);
    int64_t left_ns = request->duration_ms * NS_PER_MS - elapsed_ns;
    bool is_over = capture->should_stop || left_ns <= 0;
    if (watched->state != TRAINER_RUNNING) {
        window_note(capture, "it %s during the capture",
                    watched->state == TRAINER_DIED ? watched->failure.text : "exited");
    } else if (request->steps > 0 && watched->history.count == 0 &&
               watched->disturbed_until_ticks != UINT64_MAX && elapsed_ns > FIRST_STEP_TIMEOUT_NS) {
        window_note(capture, "it has marked no step");
    } else if (request->steps > 0 && is_over) {
        window_note(capture, "%" PRId64 " steps had not finished when the capture ended",
                    request->steps);
    } else if (!is_over) {
        return;
    }
    int64_t now_ns = tick_clock_unix_ns(&capture->clock, capture->clock.latest.ticks);
    window_end_at(capture, window_ticks_at(capture, now_ns + MIN_OF(left_ns, 0)));
}

static bool awaits_exit_status(const window *capture)
{
    const trainer *watched = capture->trainer;
    return capture->request->trigger == TRIGGER_DEATH && watched->state == TRAINER_EXITING &&
           watched->failure.kind == FAILURE_NONE &&
           clock_unix_ns() - capture->start_unix_ns < EXIT_STATUS_TIMEOUT_NS;
}

static void let_go_of_trainer(worker_capture *self)
{
    trainer *watched = self->window.trainer;
    if (self->holds_trainer) {
        watched->is_recording = self->holds_trainer = false;
        /* The next steps may still wait for a peer that is writing its trace. */
        watched->disturbed_until_ticks =
            MIN_OF(watched->disturbed_until_ticks,
                   window_ticks_at(&self->window, clock_unix_ns() + NS_PER_SECOND));
    }
}

static void close_window(worker_capture *self)
{
    window *capture = &self->window;
    trainer *watched = capture->trainer;
    CALL_SOURCES(self, close, sources_watching(watched, SOURCES[i]))
    capture->end_ticks = MAX_OF(capture->end_ticks, capture->start_ticks);
    double window_ms = trainer_ms(watched, (double)(capture->end_ticks - capture->start_ticks));
    capture->report.window_ms = (int64_t)(window_ms + 0.5 * !window_is_past(capture));
    if (!window_is_past(capture)) {
        capture->report.detail_ms = capture->report.window_ms;
    }
    if (capture->request->trigger == TRIGGER_DEATH && !trainer_is_superseded(watched)) {
        capture->report.failure = trainer_present_failure(watched);
        watched->is_failure_saved = capture->report.failure.kind != FAILURE_NONE;
        capture->has_data |= watched->is_failure_saved;
    } else if (watched->state == TRAINER_DIED && !trainer_is_superseded(watched)) {
        capture->report.failure = watched->failure;
    }
    worker_failure failure = trainer_present_failure(watched);
    if (capture->request->trigger == TRIGGER_HANG && failure.kind != FAILURE_NONE) {
        char said[sizeof capture->report.message];
        failure_describe(&failure, "it", said, sizeof said);
        window_note(capture, "%s", said);
    }
    let_go_of_trainer(self);
}

/* Returns whether the window has moved to the next phase. */
static bool advance_once(worker_capture *self)
{
    window *capture = &self->window;
    bool is_ready = true;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (self->own[i] != NULL && SOURCES[i]->advance != NULL) {
            is_ready &= SOURCES[i]->advance(capture, self->own[i]);
        }
    }
    if (capture->phase == WINDOW_RECORDING && !capture->has_end) {
        end_if_due(capture);
    }
    if (!is_ready || (capture->phase == WINDOW_RECORDING && !capture->has_end) ||
        awaits_exit_status(capture)) {
        return false;
    }
    if (++capture->phase == WINDOW_CLOSED) {
        close_window(self);
    }
    return true;
}

void worker_capture_advance(worker_capture *self, bool should_stop)
{
    window *capture = &self->window;
    capture->fullness = 0;
    capture->should_stop = should_stop;
    if (capture->phase != WINDOW_CLOSED) {
        tick_clock_update(&capture->clock);
    }
    while (capture->phase != WINDOW_CLOSED && advance_once(self)) {
    }
}

bool worker_capture_write(worker_capture *self, reply_form form, spool *reply)
{
    window *capture = &self->window;
    capture->reply = reply;
    capture->form = form;
    CALL_SOURCES(self, write)
    if (capture->report.status == WORKER_OK && !capture->has_data) {
        capture->report.status = WORKER_EMPTY;
        window_note(capture, "no step or scope ran during the capture");
    }
    profile_reply_add_worker(&reply->tail, &capture->report);
    return capture->report.status == WORKER_OK;
}

void worker_capture_release(worker_capture *self)
{
    let_go_of_trainer(self);
    CALL_SOURCES(self, release)
    free_own(self);
    trainer_release(self->window.trainer);
}
