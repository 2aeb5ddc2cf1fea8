#include "analysis/summary/steps_sampled.h"

#include <stdlib.h>

enum { LEAST_STEPS = 5, LEAST_SAMPLES_IN_A_STEP = 4, MAX_LOOP_DEPTH = 64, MAX_DEPTH = 1024 };

/* This share of the steps must lie within this share of their median. */
#define EVEN_STEPS 0.75
#define EVEN_LENGTH 0.35

/* Of each sample: the depth of the frame that went back to an earlier line since the one before. */
enum { NO_TURN = UINT8_MAX };

typedef struct cutting {
    const read_thread *thread;
    const stack_frame *frames;
    uint8_t *turns;
    bool *is_start;
    uint32_t *lengths; /* In samples. */
} cutting;

/* Outermost first, as far as the model, whose layers are a loop of their own. */
static size_t list_frames(const stack_frame *frames, uint32_t frame, uint32_t out[MAX_DEPTH])
{
    size_t depth = 0;
    for (uint32_t at = frame; at != NO_INDEX && depth < MAX_DEPTH; at = frames[at].parent) {
        depth++;
    }
    size_t kept = MIN_OF(depth, MAX_LOOP_DEPTH);
    for (size_t i = depth; i-- > 0; frame = frames[frame].parent) {
        out[i] = frame;
        kept = i < kept && (frames[frame].traits & FRAME_TRAINS) != 0 ? i : kept;
    }
    return kept;
}

/* `turned` gets the frame that went back. */
static uint8_t turn_between(const stack_frame *frames, uint32_t before, uint32_t after,
                            uint32_t *turned)
{
    uint32_t was[MAX_DEPTH];
    uint32_t is[MAX_DEPTH];
    size_t was_count = list_frames(frames, before, was);
    size_t count = list_frames(frames, after, is);
    size_t depth = 0;
    while (depth < MIN_OF(count, was_count) && was[depth] == is[depth]) {
        depth++;
    }
    if (depth == MIN_OF(count, was_count) || (frames[is[depth]].traits & FRAME_LOOP) == 0 ||
        frames[is[depth]].function != frames[was[depth]].function ||
        frames[is[depth]].line > frames[was[depth]].line) {
        return NO_TURN;
    }
    *turned = is[depth];
    return (uint8_t)depth;
}

static int compare_lengths(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* How many steps `is_start` makes, or 0 if they are not to be believed. */
static size_t count_even_steps(const cutting *work)
{
    size_t count = 0;
    size_t covered = 0;
    for (size_t i = 0, start = SIZE_MAX; i < work->thread->samples.count; i++) {
        if (work->is_start[i] && start != SIZE_MAX) {
            covered += work->lengths[count++] = (uint32_t)(i - start);
        }
        start = work->is_start[i] ? i : start;
    }
    if (count < LEAST_STEPS || 2 * covered < work->thread->samples.count) {
        return 0;
    }
    qsort(work->lengths, count, sizeof *work->lengths, compare_lengths);
    uint32_t median = work->lengths[count / 2];
    size_t even = 0;
    for (size_t i = 0; i < count; i++) {
        even += abs((int)work->lengths[i] - (int)median) <= EVEN_LENGTH * median;
    }
    return median >= LEAST_SAMPLES_IN_A_STEP && (double)even >= EVEN_STEPS * (double)count ? count
                                                                                           : 0;
}

static size_t cut_at_updates(const cutting *work)
{
    bool was_updating = false;
    for (size_t i = 0; i < work->thread->samples.count; i++) {
        bool updates = stack_frame_with(work->frames, work->thread->samples.items[i].frame,
                                        FRAME_UPDATE) != NO_INDEX;
        work->is_start[i] = was_updating && !updates;
        was_updating = updates;
    }
    return count_even_steps(work);
}

static size_t cut_at_turns(const cutting *work, size_t depth)
{
    for (size_t i = 0; i < work->thread->samples.count; i++) {
        work->is_start[i] = work->turns[i] <= depth;
    }
    return count_even_steps(work);
}

/* Returns the frame whose loop it is, or NO_INDEX. An outer loop may be the epochs', so the cut
 * that gives the most steps wins. */
static uint32_t cut_at_best_turns(const cutting *work)
{
    const read_sample *samples = work->thread->samples.items;
    uint32_t turned[MAX_LOOP_DEPTH + 1];
    memset(turned, 0xff, sizeof turned);
    work->turns[0] = NO_TURN;
    for (size_t i = 1; i < work->thread->samples.count; i++) {
        uint32_t frame = NO_INDEX;
        work->turns[i] = turn_between(work->frames, samples[i - 1].frame, samples[i].frame, &frame);
        turned[MIN_OF(work->turns[i], MAX_LOOP_DEPTH)] = frame;
    }
    size_t best = MAX_LOOP_DEPTH;
    size_t best_count = 0;
    for (size_t depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        size_t count = turned[depth] == NO_INDEX ? 0 : cut_at_turns(work, depth);
        best = count > best_count ? depth : best;
        best_count = MAX_OF(best_count, count);
    }
    (void)cut_at_turns(work, best);
    return turned[best];
}

static bool add_steps(const cutting *work, name_id how, host_summary *out)
{
    const read_sample *start = NULL;
    for (size_t i = 0; i < work->thread->samples.count; i++) {
        const read_sample *sample = &work->thread->samples.items[i];
        if (work->is_start[i] && start != NULL &&
            !column_push(&out->steps, (step){(int64_t)out->steps.count, start->start_ps,
                                             sample->start_ps - start->start_ps,
                                             .series = (uint32_t)out->series.count})) {
            return false;
        }
        start = work->is_start[i] ? sample : start;
    }
    return column_push(&out->series, (summary_series){names_add(&out->names, SPAN("step")), how});
}

bool steps_from_samples(const read_thread *training, host_summary *out)
{
    size_t count = training->samples.count;
    cutting work = {training, out->frames.items, malloc(count), calloc(count, sizeof(bool)),
                    calloc(count, sizeof(uint32_t))};
    bool done = work.turns != NULL && work.is_start != NULL && work.lengths != NULL;
    uint32_t loop = NO_INDEX;
    if (done && cut_at_updates(&work) > 0) {
        span how = SPAN("by samples, a step ends with each of the optimizer's");
        done = add_steps(&work, names_add(&out->names, how), out);
    } else if (done && (loop = cut_at_best_turns(&work)) != NO_INDEX) {
        char function[128];
        text_copy(function, sizeof function, summary_name(out, work.frames[loop].function));
        done = add_steps(
            &work, names_format(&out->names, "by samples, a step is one pass through %s", function),
            out);
    }
    free(work.turns);
    free(work.is_start);
    free(work.lengths);
    return done;
}
