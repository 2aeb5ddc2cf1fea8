#include "history/compact.h"

#include <stdlib.h>

enum { WINDOW_STACKS = 160, MAX_EVENTS = 1000, OLDEST_EVENTS_KEPT = 100 };

static size_t share_of(size_t all, size_t workers, size_t least, size_t most)
{
    return MIN_OF(MAX_OF(all / workers, least), most);
}

/* Joining neighbours while they fit in this leaves at most half of the limit. */
static int64_t joined_length_ns(run_stretch first, run_stretch last, size_t limit)
{
    return (last.end_ns - first.start_ns) / (int64_t)(limit / 4);
}

/* The first row is left alone, since a job's first step is like no other. */
#define COMPACT_ROWS(rows, limit, add)                                                             \
    if ((rows)->count > (limit)) {                                                                 \
        size_t old = (rows)->count - (limit) / 4;                                                  \
        int64_t length_ns =                                                                        \
            joined_length_ns((rows)->items[0].time, (rows)->items[old - 1].time, limit);           \
        size_t kept = 2;                                                                           \
        for (size_t i = kept; i < (rows)->count; i++) {                                            \
            if (i < old && (rows)->items[i].time.end_ns - (rows)->items[kept - 1].time.start_ns <= \
                               length_ns) {                                                        \
                add(&(rows)->items[kept - 1], &(rows)->items[i]);                                  \
            } else {                                                                               \
                (rows)->items[kept++] = (rows)->items[i];                                          \
            }                                                                                      \
        }                                                                                          \
        (rows)->count = kept;                                                                      \
    }

static int64_t key_of(const run_stack *stack)
{
    return stack->frame << 24 | stack->role << 16 | stack->state << 8 | stack->part;
}

static int by_key(const void *left, const void *right)
{
    return (key_of(left) > key_of(right)) - (key_of(left) < key_of(right));
}

static int by_falling_time(const void *left, const void *right)
{
    int64_t a = ((const run_stack *)left)->sampled_ns;
    int64_t b = ((const run_stack *)right)->sampled_ns;
    return a != b ? (a < b) - (a > b) : by_key(left, right);
}

static size_t join_alike(run_stack *stacks, size_t count)
{
    qsort(stacks, count, sizeof *stacks, by_key);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && key_of(&stacks[kept - 1]) == key_of(&stacks[i])) {
            stacks[kept - 1].samples += stacks[i].samples;
            stacks[kept - 1].sampled_ns += stacks[i].sampled_ns;
        } else {
            stacks[kept++] = stacks[i];
        }
    }
    return kept;
}

/* Returns how many rows are left. */
static size_t make_window(run_stack *stacks, size_t count, const stack_log *frames)
{
    run_stretch time = {stacks[0].time.start_ns, stacks[count - 1].time.end_ns};
    count = join_alike(stacks, count);
    for (bool has_moved = true; count > WINDOW_STACKS && has_moved;) {
        qsort(stacks, count, sizeof *stacks, by_falling_time);
        has_moved = false;
        for (size_t i = WINDOW_STACKS * 3 / 4; i < count; i++) {
            uint32_t caller = frames->nodes.items[stacks[i].frame].parent;
            has_moved |= caller != NO_INDEX;
            stacks[i].frame = caller != NO_INDEX ? caller : stacks[i].frame;
        }
        count = join_alike(stacks, count);
    }
    count = MIN_OF(count, 2 * (size_t)WINDOW_STACKS);
    for (size_t i = 0; i < count; i++) {
        stacks[i].time = time;
    }
    return count;
}

void run_close_window(run_worker *worker, size_t count, const stack_log *frames)
{
    size_t first = worker->stacks.count - count;
    if (count > 0) {
        worker->stacks.count = first + make_window(worker->stacks.items + first, count, frames);
    }
}

static size_t window_end(const run_worker *worker, size_t first)
{
    const run_stack *stacks = worker->stacks.items;
    size_t end = first;
    while (end < worker->stacks.count && stacks[end].time.start_ns == stacks[first].time.start_ns) {
        end++;
    }
    return end;
}

static bool compact_windows(run_worker *worker, size_t limit, const stack_log *frames)
{
    size_t windows = 0;
    for (size_t at = 0; at < worker->stacks.count; at = window_end(worker, at)) {
        windows++;
    }
    if (windows <= limit) {
        return false;
    }
    size_t old = 0;
    for (; windows > limit / 4; windows--) {
        old = window_end(worker, old);
    }
    run_stack *stacks = worker->stacks.items;
    int64_t length_ns = joined_length_ns(stacks[0].time, stacks[old - 1].time, limit);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < worker->stacks.count; first = end) {
        end = window_end(worker, first);
        while (end < old && stacks[end].time.end_ns - stacks[first].time.start_ns <= length_ns) {
            end = window_end(worker, end);
        }
        memmove(stacks + kept, stacks + first, (end - first) * sizeof *stacks);
        bool is_one = stacks[kept].time.start_ns == stacks[kept + end - first - 1].time.start_ns;
        kept += is_one ? end - first : make_window(stacks + kept, end - first, frames);
    }
    worker->stacks.count = kept;
    return true;
}

static void drop_unused_frames(run_history *run)
{
    stack_log used = {0};
    uint32_t *copies = run_new_copies(&run->frames);
    for (int pass = 0; pass < 2 && copies != NULL && !used.failed; pass++) {
        for (size_t i = 0; i < run->workers.count; i++) {
            run_worker *worker = &run->workers.items[i];
            for (size_t j = 0; j < worker->stacks.count; j++) {
                run_stack *stack = &worker->stacks.items[j];
                uint32_t copy = run_copy_frame(&used, &run->frames, (uint32_t)stack->frame, copies);
                stack->frame = pass == 1 ? copy : stack->frame;
            }
        }
    }
    if (copies != NULL && !used.failed) {
        stack_log_release(&run->frames);
        run->frames = used;
    } else {
        stack_log_release(&used);
    }
    free(copies);
}

static void compact_counters(run_worker *worker, size_t limit)
{
    for (size_t each = 0; each < worker->counters.count; each++) {
        COMPACT_ROWS(&worker->counters.items[each].points, limit, run_point_add)
    }
}

void run_compact(run_history *run)
{
    size_t workers = run->workers.count;
    bool has_lost_stacks = false;
    for (size_t each = 0; each < workers; each++) {
        run_worker *worker = &run->workers.items[each];
        size_t limit = share_of(65536, workers, 128, 8192);
        COMPACT_ROWS(&worker->slices, limit, run_slice_add)
        compact_counters(worker, share_of(8192, workers, 32, 512));
        has_lost_stacks |= compact_windows(worker, share_of(512, workers, 8, 64), &run->frames);
    }
    if (has_lost_stacks) {
        drop_unused_frames(run);
    }
    if (run->events.count > MAX_EVENTS) {
        run_event *later = run->events.items + OLDEST_EVENTS_KEPT;
        memmove(later, later + run->events.count - MAX_EVENTS,
                (MAX_EVENTS - OLDEST_EVENTS_KEPT) * sizeof *later);
        run->events.count = MAX_EVENTS;
    }
}
