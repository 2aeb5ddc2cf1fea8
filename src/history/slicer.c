#include "history/slicer.h"

#include <stdlib.h>

enum {
    SINGLE_STEPS = 2000,
    WARM_UP_STEPS = 3,
    STALL_FACTOR = 3,
    LONG_STEPS_OF_A_SLOWDOWN = 3,
    STEPS_TO_SEE_A_QUEUE = 200,
};

#define SLICE_NS (100 * NS_PER_MS)
#define LEAST_STALL_NS (500 * NS_PER_MS)

static int rising(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t usual_ns(const step_slicer *self)
{
    size_t count = (size_t)MIN_OF(self->count, SLICER_RECENT);
    int64_t sorted[SLICER_RECENT];
    memcpy(sorted, self->recent_ns, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, rising);
    return count == 0 ? 0 : sorted[count / 2];
}

static int64_t take(int64_t *left_ns, int64_t wanted_ns)
{
    int64_t taken_ns = MIN_OF(MAX_OF(wanted_ns, 0), *left_ns);
    *left_ns -= taken_ns;
    return taken_ns;
}

static void split(run_slice *slice, const timed_step *step)
{
    static const step_part OF_TRAINING[] = {PART_INPUT, PART_COMMUNICATION, PART_COMPUTE};
    int64_t left_ns = stretch_ns(slice->time);
    slice->part_ns[PART_CHECKPOINT] = take(&left_ns, step->part_ns[PART_CHECKPOINT]);
    slice->part_ns[PART_COMPILE] = take(&left_ns, step->part_ns[PART_COMPILE]);
    slice->eval_ns = take(&left_ns, step->kind == TIMED_EVALUATION ? left_ns : step->eval_ns);
    for (size_t i = 0; i < ARRAY_COUNT(OF_TRAINING); i++) {
        slice->part_ns[OF_TRAINING[i]] = take(&left_ns, step->part_ns[OF_TRAINING[i]]);
    }
}

/* Long steps that keep coming are the new pace, and a wait for a full queue is work. */
static int64_t stalled_ns(step_slicer *self, int64_t step_ns)
{
    int64_t usual = step_ns > LEAST_STALL_NS && self->count >= WARM_UP_STEPS ? usual_ns(self) : 0;
    bool is_long = usual > 0 && step_ns > STALL_FACTOR * usual && step_ns > usual + LEAST_STALL_NS;
    self->long_in_a_row = is_long ? self->long_in_a_row + 1 : 0;
    if (is_long && self->may_queue &&
        (self->longest_ns == 0 ? self->count <= STEPS_TO_SEE_A_QUEUE && usual < 2 * NS_PER_MS
                               : step_ns < 2 * self->longest_ns)) {
        self->longest_ns = MAX_OF(self->longest_ns, step_ns);
        return 0;
    }
    return is_long && self->long_in_a_row < LONG_STEPS_OF_A_SLOWDOWN ? step_ns - usual : 0;
}

static void count_training(step_slicer *self, run_slice *slice, const timed_step *step)
{
    int64_t step_ns = run_slice_stepping_ns(slice);
    slice->steps = 1;
    slice->first_step = slice->last_step = slice->most_step = step->number;
    slice->least_ns = slice->most_ns = stretch_ns(slice->time);
    slice->marked_ns = MIN_OF(stretch_ns(step->time), stretch_ns(slice->time));
    if (step->is_disturbed && self->count >= WARM_UP_STEPS) {
        int64_t usual = usual_ns(self);
        slice->profiler_ns = MAX_OF(step_ns - usual, 0);
        return;
    }
    slice->stalled_ns = stalled_ns(self, step_ns);
    self->recent_ns[self->count++ % SLICER_RECENT] = step_ns;
}

bool step_slicer_add(step_slicer *self, const timed_step *step, run_worker *worker)
{
    int64_t start_ns = self->end_ns != 0 ? self->end_ns : step->time.start_ns;
    run_slice slice = {.time = {start_ns, MAX_OF(step->time.end_ns, start_ns + 1)}};
    self->end_ns = slice.time.end_ns;
    split(&slice, step);
    slice.eval_steps = step->kind == TIMED_EVALUATION;
    if (step->kind == TIMED_TRAINING) {
        count_training(self, &slice, step);
    }
    bool is_short = stretch_ns(slice.time) < SLICE_NS;
    if (worker->slices.count > 0 && is_short && self->is_slice_open) {
        run_slice *last = &worker->slices.items[worker->slices.count - 1];
        if (step->kind == TIMED_TRAINING ? self->count > SINGLE_STEPS && last->steps > 0
                                         : step->kind == TIMED_REMAINDER || last->steps == 0) {
            run_slice_add(last, &slice);
            self->is_slice_open = stretch_ns(last->time) < SLICE_NS;
            return true;
        }
    }
    self->is_slice_open = is_short;
    return array_push(&worker->slices, slice);
}
