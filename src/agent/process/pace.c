#include "agent/process/pace.h"

#include "agent/process/scopes.h"

/* A host runs ahead of its device by a few steps, which must be a small share of the window. */
enum { WINDOW_MS = 5000, LEAST_STEPS = 3, LEAST_WARM_UP_STEPS = 2, MOST_WARM_UP_STEPS = 10 };

typedef struct series_tally {
    uint64_t count;
    double ticks;
} series_tally;

/* By the rule of host_summary_main_series(), so that the report speaks of the same steps. */
static const step_series *choose_series(const trainer *watched, const series_tally *tallies)
{
    const step_history *history = &watched->history;
    const step_series *best = NULL;
    series_tally most = {0};
    for (size_t i = 0; i < history->series_count; i++) {
        series_tally tally = tallies[i];
        bool wins = best == NULL || (tally.count > most.count ? tally.ticks * 1.5 > most.ticks
                                                              : tally.ticks > most.ticks * 1.5);
        bool is_evaluation = scope_name_is_evaluation(watched, history->series[i].name);
        if (best != NULL && is_evaluation != scope_name_is_evaluation(watched, best->name)) {
            wins = !is_evaluation;
        }
        if (tally.count > 0 && wins) {
            best = &history->series[i];
            most = tally;
        }
    }
    return best;
}

const step_series *pace_main_series(const trainer *watched, uint64_t since_ticks)
{
    const step_history *history = &watched->history;
    series_tally tallies[HISTORY_MAX_SERIES] = {0};
    for (uint64_t i = history->count; i > step_history_first(history); i--) {
        const ring_record *step = &step_history_at(history, i - 1)->record;
        if (step->end < since_ticks) {
            break;
        }
        for (size_t each = 0; each < history->series_count; each++) {
            if (history->series[each].name == label_name(step->label)) {
                tallies[each].count++;
                tallies[each].ticks += (double)record_ticks(step);
            }
        }
    }
    const step_series *found = choose_series(watched, tallies);
    for (size_t i = 0; i < history->series_count; i++) {
        tallies[i] =
            (series_tally){history->series[i].count, (double)history->series[i].total_ticks};
    }
    return found != NULL ? found : choose_series(watched, tallies);
}

/* Adds what happened in a step, and on its thread since the step before. */
static void add_waits(pace *sum, const history_step *step, bool is_evaluation)
{
    sum->input_ticks += step->input_before_ticks * (float)!is_evaluation;
    sum->pause_ticks += step->pause_before_ticks + step->input_before_ticks * (float)is_evaluation;
    if (is_evaluation) {
        sum->pause_ticks += (double)(step->paced_end - step->paced_start);
    } else {
        sum->input_ticks += step->part_ticks[PART_INPUT];
        sum->pause_ticks += step->part_ticks[PART_CHECKPOINT] + step->part_ticks[PART_COMPILE] +
                            step->evaluation_ticks;
    }
}

pace pace_lately(const trainer *watched, const step_series *series)
{
    const step_history *history = &watched->history;
    series = &watched->paced.series[series - history->series];
    bool trains = !scope_name_is_evaluation(watched, series->name);
    uint64_t warm_up = MIN_OF(MAX_OF(series->count / 5, LEAST_WARM_UP_STEPS), MOST_WARM_UP_STEPS);
    uint64_t ordinal = series->count;
    pace sum = {0};
    pace period = {0}; /* From the step at hand until `later` ends. */
    const history_step *later = NULL;
    for (uint64_t i = series->latest_index + 1; i > step_history_first(history) && ordinal > 0;
         i--) {
        const history_step *step = step_history_at(history, i - 1);
        uint32_t name = label_name(step->record.label);
        bool is_left_out = step->is_disturbed || step->lacks_marker;
        later = is_left_out ? NULL : later;
        if (name != series->name) {
            if (later != NULL && step->ring == later->ring) {
                add_waits(&period, step, trains && scope_name_is_evaluation(watched, name));
            }
            continue;
        }
        if (later != NULL && later->paced_end > step->paced_end) {
            sum.steps++;
            sum.step_ticks += (double)(later->paced_end - step->paced_end);
            sum.input_ticks += period.input_ticks;
            sum.pause_ticks += period.pause_ticks;
        }
        if (ordinal-- <= warm_up ||
            (sum.steps >= LEAST_STEPS && trainer_ms(watched, sum.step_ticks) >= WINDOW_MS)) {
            break;
        }
        later = is_left_out ? NULL : step;
        period = (pace){0};
        add_waits(&period, step, false);
    }
    double steps = (double)sum.steps;
    return sum.steps < LEAST_STEPS ? (pace){0}
                                   : (pace){sum.steps, sum.step_ticks / steps,
                                            sum.input_ticks / steps, sum.pause_ticks / steps};
}
