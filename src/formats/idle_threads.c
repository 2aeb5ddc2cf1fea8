#include "formats/idle_threads.h"

#define IDLE_SHARE 0.95

/* "threading.py(359): wait", "$queue.py:171 get", "<built-in method acquire of _thread.lock ...>"
 */
static bool is_wait(span name)
{
    static const char WAITS[] = "receive acquire wait select poll sleep accept get recv";
    while (name.size > 0) {
        span word = span_take_until(&name, ' ');
        char text[16];
        text_copy(text, sizeof text, span_take_until(&word, '>'));
        if (span_list_has(span_of(WAITS), ' ', text)) {
            return true;
        }
    }
    return false;
}

/* Its time is in the events that hold no others. */
static bool only_waits(const host_trace *trace, const track *line)
{
    double all_ps = 0;
    double waiting_ps = 0;
    for (uint32_t i = 0; i < line->count; i++) {
        if (event_kind_of(trace, line, i)->role != ROLE_PYTHON) {
            return false;
        }
        bool is_innermost = i + 1 == line->count || line->parent[i + 1] != i;
        all_ps += line->parent[i] == NO_INDEX ? (double)line->duration_ps[i] : 0;
        waiting_ps +=
            is_innermost && is_wait(event_name(trace, line, i)) ? (double)line->duration_ps[i] : 0;
    }
    return waiting_ps > IDLE_SHARE * all_ps;
}

/* It spends its time in _channel.py's `receive`, which TensorFlow's and JAX's tracers name without
 * its folder. */
static bool is_our_thread(const host_trace *trace, const track *line)
{
    bool is_ours = false;
    for (uint32_t i = 0; i < line->count; i++) {
        if (event_kind_of(trace, line, i)->role != ROLE_PYTHON) {
            return false;
        }
        span name = event_name(trace, line, i);
        is_ours |=
            span_ends_with(name, " receive") && (span_contains(name, "stepscope/_channel.py") ||
                                                 span_starts_with(name, "$_channel.py:"));
    }
    return is_ours;
}

void idle_threads_find(host_trace *trace)
{
    for (size_t i = 0; i < trace->tracks.count; i++) {
        track *line = &trace->tracks.items[i];
        if (line->role == TRACK_THREAD && (is_our_thread(trace, line) || only_waits(trace, line))) {
            line->role = TRACK_IDLE_THREAD;
        }
    }
    for (size_t i = 0; i < trace->kinds.count; i++) {
        event_kind *kind = &trace->kinds.items[i];
        if (kind->role == ROLE_PYTHON &&
            span_contains(names_get(&trace->names, kind->name), "stepscope/_")) {
            kind->role = ROLE_BOOKKEEPING;
        }
    }
}
