#include "analysis/summary/stack_totals.h"

#include "analysis/summary/frame_traits.h"

#include <stdlib.h>

/* A step this many times the median is slow. */
#define SLOW_FACTOR 1.5

/* A thread that spends this share asleep at one stack is idle. */
#define IDLE_SHARE 0.99

typedef struct adding {
    const host_trace *trace;
    host_summary *out;
    uint32_t series;
    time_window covered;
    bool has_accelerator;
    bool is_jax;
    ARRAY_OF(int64_t) period_starts; /* A column. The last period ends where `covered` does. */
    int64_t slow_from_ps;
    const stretch_list *owned;
    uint8_t *part_of_frame;
    id_map places;
} adding;

/* Only what the loop itself calls counts, and not, say, a generator that a logger uses. */
static uint8_t *parts_of_frames(const host_summary *out)
{
    enum { UNDECIDED = PART_COUNT };
    uint8_t *parts = malloc(out->frames.count + 1);
    for (size_t i = 0; parts != NULL && i < out->frames.count; i++) {
        const stack_frame *frame = &out->frames.items[i];
        bool is_outermost = frame->parent == NO_INDEX;
        parts[i] = is_outermost ? UNDECIDED : parts[frame->parent];
        if (parts[i] != UNDECIDED || (frame->traits & FRAME_CALLS_MODEL) != 0) {
            continue;
        }
        bool is_context =
            !is_outermost && (out->frames.items[frame->parent].traits & FRAME_CONTEXT) != 0;
        step_part part =
            frame_part_of(summary_name(out, frame->function), summary_name(out, frame->file),
                          frame->traits & ~(is_context ? FRAME_GENERATOR : 0));
        bool decides = part != PART_OTHER || (frame->traits & FRAME_MODEL) != 0 ||
                       (frame->traits & (FRAME_USERS | FRAME_LOOP)) == FRAME_USERS;
        parts[i] = decides ? part : UNDECIDED;
    }
    for (size_t i = 0; parts != NULL && i < out->frames.count; i++) {
        parts[i] = parts[i] == UNDECIDED ? PART_OTHER : parts[i];
    }
    return parts;
}

bool stacks_find_waits(const stack_tree *tree, const host_summary *summary, stretch_list *out)
{
    if (tree->training == NULL) {
        return true;
    }
    uint8_t *parts = parts_of_frames(summary);
    bool done = parts != NULL;
    for (size_t i = 0; i < tree->training->samples.count && done; i++) {
        const read_sample *sample = &tree->training->samples.items[i];
        step_part part = parts[sample->frame];
        done = part == PART_OTHER ||
               column_push(out, (stretch){sample->start_ps, sample->start_ps + sample->duration_ps,
                                          NO_INDEX,
                                          part == PART_INPUT ? OWNER_INPUT : OWNER_CHECKPOINT});
    }
    free(parts);
    return done;
}

static int64_t period_ps(const adding *work, size_t index)
{
    const int64_t *starts = work->period_starts.items;
    return (index + 1 < work->period_starts.count ? starts[index + 1] : work->covered.end_ps) -
           starts[index];
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool find_slow_periods(adding *work)
{
    size_t count = work->period_starts.count;
    int64_t *lengths = storage_resize(NULL, 0, count * sizeof *lengths);
    if (lengths == NULL) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        lengths[i] = period_ps(work, i);
    }
    qsort(lengths, count, sizeof *lengths, compare_times);
    int64_t median_ps = lengths[(count - 1) / 2];
    work->slow_from_ps = (int64_t)(SLOW_FACTOR * (double)median_ps) + 1;
    for (size_t i = 0; i < count; i++) {
        work->out->stack_span.slow_count += lengths[i] >= work->slow_from_ps;
    }
    storage_free(lengths);
    return true;
}

/* The whole steps that were sampled. Steps reach further back than samples do. */
static bool find_periods(adding *work, const read_thread *training)
{
    host_summary *out = work->out;
    const read_sample *last = &training->samples.items[training->samples.count - 1];
    time_window sampled = {training->samples.items[0].start_ps, last->start_ps + last->duration_ps};
    time_window steps = {0, INT64_MIN};
    for (size_t i = 0; i < out->steps.count; i++) {
        const step *one = &out->steps.items[i];
        /* The file's times are rounded, so a step may seem to start just before the window. */
        if (!step_counts(one) || one->start_ps < sampled.begin_ps - PS_PER_US ||
            one->start_ps >= sampled.end_ps) {
            continue;
        }
        if (one->series == work->series && !column_push(&work->period_starts, one->start_ps)) {
            return false;
        }
        steps.end_ps =
            MAX_OF(steps.end_ps, one->start_ps + one->duration_ps + step_after_total_ps(one));
    }
    out->stack_span.step_count = (uint32_t)work->period_starts.count;
    work->covered = work->period_starts.count > 0
                        ? (time_window){work->period_starts.items[0], steps.end_ps}
                        : (time_window){MAX_OF(work->covered.begin_ps, sampled.begin_ps),
                                        MIN_OF(work->covered.end_ps, sampled.end_ps)};
    out->stack_span.time_ps =
        MAX_OF((double)work->covered.end_ps - (double)work->covered.begin_ps, 0);
    return work->period_starts.count == 0 || find_slow_periods(work);
}

/* Sets the innermost scope, and the part: a wait counts for more than what runs inside it. */
static void find_scope(adding *work, const track *scopes, int64_t time_ps, stack_total *total)
{
    const host_trace *trace = work->trace;
    step_part found = PART_OTHER;
    for (uint32_t at = scopes == NULL ? NO_INDEX : track_event_at(scopes, time_ps);
         at != NO_INDEX && (scopes->marks[at] & MARK_STEP) == 0; at = scopes->parent[at]) {
        step_part part = event_part_of(trace, scopes, at);
        found = part < PART_OTHER && (found == PART_OTHER || part != PART_COMPUTE) ? part : found;
        if (total->scope == 0) {
            total->scope = summary_adopt(work->out, trace, event_kind_of(trace, scopes, at)->name);
        }
    }
    total->part = found;
}

static bool is_evaluating(const adding *work, int64_t time_ps)
{
    size_t next = summary_first_step_from(work->out, time_ps + 1);
    uint32_t series = next == 0 ? work->series : work->out->steps.items[next - 1].series;
    return series != work->series && summary_series_is_evaluation(work->out, series);
}

static bool add_total(adding *work, stack_total more)
{
    host_summary *out = work->out;
    uint64_t key = id_mix(id_pair(more.frame, more.scope),
                          more.role | more.state << 8 | more.part << 16 | more.is_evaluation << 24 |
                              (uint32_t)more.owner << 25);
    uint32_t place = id_map_get(&work->places, key);
    if (place == NO_INDEX) {
        return id_map_put(&work->places, key, (uint32_t)out->stacks.count) &&
               column_push(&out->stacks, more);
    }
    out->stacks.items[place].time_ps += more.time_ps;
    out->stacks.items[place].slow_ps += more.slow_ps;
    out->stacks.items[place].count += more.count;
    return true;
}

static bool is_waiting(const adding *work, const read_sample *sample)
{
    return !thread_state_runs(sample->state) &&
           (work->out->frames.items[sample->frame].traits & FRAME_WAIT) != 0;
}

/* A copy in `get_batch` waits for all that is queued. Without the device's events, that cannot be
 * told from the function's own work. JAX waits so on a CPU too. */
static bool may_wait_for_device(const adding *work, const read_sample *sample)
{
    bool is_in_host_library =
        (work->out->frames.items[sample->frame].traits & FRAME_HOST_LIBRARY) != 0;
    return work->out->devices.count == 0 && !is_in_host_library &&
           ((sample->state == THREAD_IN_NATIVE && work->has_accelerator) ||
            (sample->state == THREAD_ON_LOCK && (work->has_accelerator || work->is_jax)));
}

/* A loader's worker that sleeps at one line is slow, and not idle. */
static bool is_idle_thread(const adding *work, const read_thread *thread)
{
    const read_sample *middle = &thread->samples.items[thread->samples.count / 2];
    double all_ps = 0;
    double still_ps = 0;
    for (size_t i = 0; i < thread->samples.count; i++) {
        const read_sample *sample = &thread->samples.items[i];
        all_ps += (double)sample->duration_ps;
        bool is_still = sample->frame == middle->frame && !thread_state_runs(sample->state);
        still_ps += is_still ? (double)sample->duration_ps : 0;
    }
    const host_summary *out = work->out;
    for (uint32_t at = middle->frame; at != NO_INDEX; at = out->frames.items[at].parent) {
        const stack_frame *frame = &out->frames.items[at];
        span function = summary_name(out, frame->function);
        if (frame_part_of(function, summary_name(out, frame->file), frame->traits) == PART_INPUT ||
            ((frame->traits & FRAME_USERS) != 0 && frame_is_named_as_a_loader(function))) {
            return false;
        }
    }
    return still_ps >= IDLE_SHARE * all_ps;
}

/* Time that samples have found for a part, and that the split does not have yet. Steps may be
 * shorter than the time between samples, so what one cannot take goes to the next. */
typedef struct split_moves {
    int64_t owed_ps[PART_COUNT];
    int64_t last_end_ps; /* Of the last sample that added to it. */
    size_t half_step;    /* Twice the index of a step, and one more for the gap after it. */
} split_moves;

static void move_time(int64_t *part_ps, int64_t *owed_ps, bool takes_compute)
{
    static const step_part GIVERS[] = {PART_IDLE, PART_OTHER, PART_COMPUTE};
    for (step_part part = 0; part < PART_OTHER; part++) {
        for (size_t i = 0; i < ARRAY_COUNT(GIVERS) - !takes_compute; i++) {
            int64_t moved_ps = MIN_OF(owed_ps[part], part_ps[GIVERS[i]]);
            owed_ps[part] -= moved_ps;
            part_ps[GIVERS[i]] -= moved_ps;
            part_ps[part] += moved_ps;
        }
    }
}

/* Ops that `get_batch` runs are input. But what a device or XLA does meanwhile hides the wait. */
static void settle_until(adding *work, split_moves *moves, int64_t time_ps)
{
    host_summary *out = work->out;
    bool is_queued = out->devices.count > 0 || out->facts.framework == FRAMEWORK_JAX;
    for (; moves->half_step < 2 * out->steps.count; moves->half_step++) {
        step *one = &out->steps.items[moves->half_step / 2];
        bool is_gap = moves->half_step % 2 == 1;
        int64_t end_ps = one->start_ps + one->duration_ps + (is_gap ? step_after_total_ps(one) : 0);
        if (one->series != work->series) {
            continue;
        }
        if (end_ps > time_ps) {
            return;
        }
        move_time(is_gap ? one->after_ps : one->part_ps, moves->owed_ps,
                  !is_queued && out->facts.framework == FRAMEWORK_PYTORCH);
        for (size_t part = 0; is_queued && part < PART_OTHER; part++) {
            moves->owed_ps[part] =
                MIN_OF(moves->owed_ps[part], MAX_OF(moves->last_end_ps - end_ps, 0));
        }
    }
}

static bool add_thread(adding *work, const read_thread *thread)
{
    bool is_training = thread->role == THREAD_TRAINING;
    if (thread->samples.count == 0 || (!is_training && is_idle_thread(work, thread))) {
        return true;
    }
    const track *scopes = stack_tree_scopes_of(work->trace, thread);
    split_moves moves = {0};
    size_t period = 0;
    for (size_t i = 0; i < thread->samples.count; i++) {
        const read_sample *sample = &thread->samples.items[i];
        int64_t time_ps = sample->start_ps;
        if (time_ps < work->covered.begin_ps || time_ps >= work->covered.end_ps ||
            (!is_training && is_waiting(work, sample))) {
            continue;
        }
        while (period + 1 < work->period_starts.count &&
               work->period_starts.items[period + 1] <= time_ps) {
            period++;
        }
        int64_t weight_ps = MIN_OF(sample->duration_ps, work->covered.end_ps - time_ps);
        bool is_slow =
            work->period_starts.count > 0 && period_ps(work, period) >= work->slow_from_ps;
        stack_total total = {(double)weight_ps,
                             is_slow ? (double)weight_ps : 0,
                             1,
                             sample->frame,
                             .role = thread->role,
                             .state = sample->state,
                             .is_evaluation = is_evaluating(work, time_ps),
                             .owner = is_training ? stretches_owner_at(work->owned, time_ps)
                                                  : OWNER_NONE};
        find_scope(work, scopes, time_ps, &total);
        step_part sampled =
            may_wait_for_device(work, sample) ? PART_OTHER : work->part_of_frame[sample->frame];
        if (is_training && total.part == PART_OTHER && sampled != PART_OTHER &&
            !total.is_evaluation) {
            total.part = sampled;
            settle_until(work, &moves, time_ps);
            moves.owed_ps[sampled] += weight_ps;
            moves.last_end_ps = time_ps + weight_ps;
            work->out->measured_parts |= work->period_starts.count > 0 ? 1U << sampled : 0;
        }
        if (!add_total(work, total)) {
            return false;
        }
    }
    if (moves.last_end_ps != 0) {
        settle_until(work, &moves, INT64_MAX);
    }
    return true;
}

static last_stack last_stack_of(const read_thread *thread)
{
    const read_sample *last = &thread->samples.items[thread->samples.count - 1];
    const read_sample *first = last;
    while (first > thread->samples.items && first[-1].frame == last->frame) {
        first--;
    }
    return (last_stack){last->start_ps + last->duration_ps - first->start_ps, last->frame,
                        last->state};
}

bool stacks_add_up(const stack_tree *tree, const host_trace *trace, time_window window,
                   const stretch_list *owned, host_summary *out)
{
    if (tree->training == NULL) {
        return true;
    }
    adding work = {trace,
                   out,
                   host_summary_main_series(out),
                   window,
                   summary_has_accelerator(out),
                   summary_framework(out) == FRAMEWORK_JAX,
                   .owned = owned,
                   .part_of_frame = parts_of_frames(out)};
    bool done = work.part_of_frame != NULL && find_periods(&work, tree->training);
    for (size_t i = 0; i < tree->threads.count && done; i++) {
        done = add_thread(&work, &tree->threads.items[i]);
    }
    out->last_stack = last_stack_of(tree->training);
    out->content |= HAS_STACKS;
    free(work.part_of_frame);
    column_release(&work.period_starts);
    id_map_release(&work.places);
    return done;
}
