#include "history/events.h"

#include "history/attempts.h"
#include "render/render.h"

bool events_add(run_events *out, const char *kind, const run_worker *worker, int64_t time_ns,
                buffer *summary)
{
    run_event event = {time_ns, .step = run_step_at(worker, time_ns)};
    text_copy(event.kind, sizeof event.kind, span_of(kind));
    text_copy(event.worker, sizeof event.worker, span_of(worker->facts.name));
    text_copy(event.summary, sizeof event.summary, buffer_span(summary));
    bool is_added = !summary->failed && array_push(out, event);
    buffer_release(summary);
    return is_added;
}

void events_say_duration(buffer *out, int64_t time_ns)
{
    long long seconds = time_ns / NS_PER_SECOND;
    if (seconds < 120) {
        render_quantity(out, (double)time_ns / NS_PER_MS, UNIT_MS);
    } else if (seconds < 3600) {
        buffer_printf(out, "%lld min %lld s", seconds / 60, seconds % 60);
    } else if (seconds < 48LL * 3600) {
        buffer_printf(out, "%lld h %lld min", seconds / 3600, seconds / 60 % 60);
    } else {
        buffer_printf(out, "%lld d %lld h", seconds / 86400, seconds / 3600 % 24);
    }
}
