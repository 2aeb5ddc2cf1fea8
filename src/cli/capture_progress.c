#include "cli/capture_progress.h"

#include "base/clock.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

enum { BAR_WIDTH = 24 };

static void draw(const capture_progress *self, int64_t elapsed_ms)
{
    const capture_request *request = self->request;
    int64_t recorded_ms = elapsed_ms - request->delay_ms;
    double seconds = (double)recorded_ms / 1000;
    if (*self->is_stopping) {
        fprintf(stderr, CLEAR_LINE "Stopping early, and keeping the data");
    } else if (recorded_ms < 0) {
        fprintf(stderr, CLEAR_LINE "Starting in %.1f s", -seconds);
    } else if (request->steps > 0) {
        fprintf(stderr, CLEAR_LINE "Waiting for %" PRId64 " steps, %.1f s", request->steps,
                seconds);
    } else if (request->last_ms > 0 || recorded_ms >= request->duration_ms) {
        fprintf(stderr, CLEAR_LINE "Collecting from the workers, %.1f s", seconds);
    } else {
        int filled = (int)(BAR_WIDTH * recorded_ms / request->duration_ms);
        fprintf(stderr, CLEAR_LINE "Recording [%.*s%*s] %.1f of %g s; Ctrl-C stops early", filled,
                "########################", BAR_WIDTH - filled, "", seconds,
                (double)request->duration_ms / 1000);
    }
}

static void *keep_drawing(void *context)
{
    capture_progress *self = context;
    int64_t start_ns = clock_monotonic_ns();
    for (; !self->is_over; clock_sleep_ns(50 * NS_PER_MS)) {
        draw(self, (clock_monotonic_ns() - start_ns) / NS_PER_MS);
    }
    fprintf(stderr, CLEAR_LINE);
    return NULL;
}

void capture_progress_begin(capture_progress *self)
{
    const capture_request *request = self->request;
    if (isatty(STDERR_FILENO)) {
        self->has_thread = pthread_create(&self->thread, NULL, keep_drawing, self) == 0;
    } else if (request->last_ms > 0) {
        log_line("saving the last %g s", (double)request->last_ms / 1000);
    } else if (request->steps > 0) {
        log_line("recording %" PRId64 " steps", request->steps);
    } else {
        log_line("recording for %g s", (double)request->duration_ms / 1000);
    }
}

void capture_progress_end(capture_progress *self)
{
    self->is_over = true;
    if (self->has_thread) {
        pthread_join(self->thread, NULL);
    }
}
