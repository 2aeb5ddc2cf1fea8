#include "agent/trigger/idle.h"

#include "agent/process/scopes.h"

bool step_name_is_inference(const trainer *watched, uint32_t name)
{
    span text = segment_view_name(&watched->view, name);
    return span_is(text, "inference") || span_is(text, "forward");
}

static bool has_never_trained(const trainer *watched)
{
    const step_history *history = &watched->history;
    for (size_t i = 0; i < history->series_count; i++) {
        uint32_t name = history->series[i].name;
        if (!step_name_is_inference(watched, name) &&
            !span_is(segment_view_name(&watched->view, name), "eval")) {
            return false;
        }
    }
    return history->series_count > 0;
}

static void on_poll(void *context)
{
    trainer *watched = context;
    if (trainer_has_rings(watched) && has_never_trained(watched) &&
        !scopes_read_open(watched).has_step) {
        watched->resumed_ticks = watched->clock.latest.ticks;
    }
}

bool idle_watch_attach(trainer *watched)
{
    static const trainer_observer OBSERVER = {.on_poll = on_poll};
    return trainer_observe(watched, &OBSERVER, watched);
}
