#include "agent/sources/source.h"

#include <stdarg.h>
#include <stdio.h>

#define LEAST_ANSWER_TIMEOUT_NS (5 * NS_PER_SECOND)
#define MOST_EXTRA_TIMEOUT_NS (300 * NS_PER_SECOND)

void window_note(window *self, const char *format, ...)
{
    char *message = self->report.message;
    size_t size = strlen(message);
    if (size > 0 && size + 3 < sizeof self->report.message) {
        size += (size_t)snprintf(message + size, 3, "; ");
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + size, sizeof self->report.message - size, format, arguments);
    va_end(arguments);
}

uint64_t window_ticks_at(const window *self, int64_t unix_ns)
{
    return tick_clock_ticks(&self->clock, unix_ns);
}

int64_t window_ns_since(const window *self, uint64_t ticks)
{
    return tick_clock_unix_ns(&self->clock, self->clock.latest.ticks) -
           tick_clock_unix_ns(&self->clock, ticks);
}

void window_end_at(window *self, uint64_t ticks)
{
    self->end_ticks = ticks;
    self->has_end = true;
}

int64_t window_answer_timeout_ns(const window *self)
{
    int64_t steps_ns = 2 * trainer_usual_step_ns(self->trainer);
    return LEAST_ANSWER_TIMEOUT_NS + MIN_OF(steps_ns, MOST_EXTRA_TIMEOUT_NS);
}

reply_file window_begin_file(window *self, worker_file kind)
{
    return profile_reply_begin_file(self->reply, self->form, self->report.name, kind);
}
