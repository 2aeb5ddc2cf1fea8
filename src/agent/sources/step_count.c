#include "agent/sources/step_count.h"

#include "agent/process/scopes.h"

/* Steps of evaluation count only in a job that has no others. */
static bool is_counted(const trainer *source, uint32_t name)
{
    const step_history *history = &source->history;
    bool has_trained = false;
    for (size_t i = 0; i < history->series_count; i++) {
        has_trained = has_trained || !scope_name_is_evaluation(source, history->series[i].name);
    }
    return !has_trained || !scope_name_is_evaluation(source, name);
}

bool step_count_update(step_count *self, const trainer *source, const record_list *steps,
                       uint64_t from_ticks, int64_t wanted)
{
    for (; self->seen < steps->count; self->seen++) {
        const ring_record *step = &steps->items[self->seen];
        uint32_t name = label_name(step->label);
        if (step->start < from_ticks || !is_counted(source, name)) {
            continue;
        }
        step_tally *tally = self->tallies;
        while (tally->count > 0 && tally->name != name &&
               tally < self->tallies + HISTORY_MAX_SERIES - 1) {
            tally++;
        }
        if (tally->count++ == 0) {
            *tally = (step_tally){name, 1, step->start};
        }
        if (tally->count == wanted) {
            self->first_start = tally->first_start;
            self->last_end = record_end(step);
            return true;
        }
    }
    return false;
}
