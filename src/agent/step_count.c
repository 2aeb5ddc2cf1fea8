#include "agent/step_count.h"

#include <ctype.h>

/* The Python plugins count by the same words, in _steps.py. */
static bool is_evaluation(const trainer *source, uint32_t name)
{
    static const char *const BEGINNINGS[] = {" eval", " valid",   " val ",
                                             " test", " predict", " infer"};
    span text = segment_view_name(&source->view, name);
    char words[128] = " ";
    size_t size = MIN_OF(text.size, sizeof words - 3);
    for (size_t i = 0; i <= size; i++) {
        words[i + 1] = i < size && isalpha((unsigned char)text.data[i]) ? text.data[i] : ' ';
    }
    bool is_found = false;
    for (size_t i = 0; i < ARRAY_COUNT(BEGINNINGS); i++) {
        is_found = is_found || strcasestr(words, BEGINNINGS[i]) != NULL;
    }
    return is_found;
}

/* Steps of evaluation count only in a job that has no others. */
static bool is_counted(const trainer *source, uint32_t name)
{
    const step_history *history = &source->history;
    bool has_trained = false;
    for (size_t i = 0; i < history->series_count; i++) {
        has_trained = has_trained || !is_evaluation(source, history->series[i].name);
    }
    return !has_trained || !is_evaluation(source, name);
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
