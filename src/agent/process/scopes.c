#include "agent/process/scopes.h"

#include "model/step_name.h"

bool scope_name_is_evaluation(const trainer *source, uint32_t name)
{
    return step_name_is_evaluation(segment_view_name(&source->view, name));
}

static bool is_slow_work(const trainer *source, uint32_t name)
{
    step_part part = step_part_of_scope(segment_view_name(&source->view, name));
    return part == PART_CHECKPOINT || part == PART_COMPILE ||
           scope_name_is_evaluation(source, name);
}

open_scopes scopes_read_open(trainer *source)
{
    open_scopes found = {0};
    uint32_t ring_count = trainer_has_rings(source) ? segment_view_count_rings(&source->view) : 0;
    for (uint32_t ring = 0; ring < ring_count; ring++) {
        ring_record open[RING_OPEN_SLOTS];
        size_t count = ring_read_open(&source->view, ring, open);
        for (size_t i = 0; i < count; i++) {
            bool is_step = label_kind(open[i].label) == RECORD_STEP;
            found.has_step |= is_step;
            /* One that is older than the last step holds the whole loop. */
            found.has_slow_work |= !is_step && open[i].start >= source->history.latest_end_ticks &&
                                   is_slow_work(source, label_name(open[i].label));
        }
    }
    return found;
}

int64_t scopes_checkpoint_ns(const trainer *source, int64_t from_unix_ns, int64_t until_unix_ns)
{
    const step_history *history = &source->history;
    int64_t total_ns = 0;
    for (size_t i = 0; i < MIN_OF(history->checkpoint_count, HISTORY_CHECKPOINTS); i++) {
        int64_t start_ns = tick_clock_unix_ns(&source->clock, history->checkpoints[i].start);
        int64_t end_ns = tick_clock_unix_ns(&source->clock, history->checkpoints[i].end);
        start_ns = MAX_OF(start_ns, from_unix_ns);
        end_ns = MIN_OF(end_ns, until_unix_ns);
        total_ns += end_ns > start_ns ? end_ns - start_ns : 0;
    }
    return total_ns;
}
