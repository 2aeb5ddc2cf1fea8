#include "analysis/summary/activity.h"

#include <stdlib.h>

typedef struct open_event {
    int64_t end_ps;
    activity doing;
} open_event;

struct activity_cursor {
    int64_t change_ps; /* When `doing` gives way to `next`. */
    activity doing;
    activity next;
    const track *line;
    uint32_t index;
    uint32_t next_step; /* The first step marker at or after `index`, once that is known. */
    bool runs_steps;
    ARRAY_OF(open_event) open;
};

void activity_sweep_add(activity_sweep *sweep, const track *line, bool runs_steps)
{
    if (line->count > 0) {
        sweep->failed |=
            !array_push(&sweep->cursors, (activity_cursor){.line = line, .runs_steps = runs_steps});
    }
}

static inline bool is_step(const host_trace *trace, const track *line, uint32_t index)
{
    return (line->marks[index] & MARK_STEP) != 0 || event_kind_of(trace, line, index)->is_step;
}

/* A step, or a scope such as "epoch" around steps, says nothing about a moment within one. */
static inline bool holds_a_step(const host_trace *trace, activity_cursor *cursor, uint32_t index)
{
    const track *line = cursor->line;
    if (cursor->next_step < index || index == 0) {
        for (cursor->next_step = index;
             cursor->next_step < line->count && !is_step(trace, line, cursor->next_step);) {
            cursor->next_step++;
        }
    }
    return cursor->next_step < line->count &&
           event_end_ps(line, cursor->next_step) <= event_end_ps(line, index);
}

static inline activity activity_on_device(event_role role, step_part part)
{
    if (role == ROLE_COPY) {
        return part == PART_INPUT ? ACTIVITY_DEVICE_INPUT : ACTIVITY_DEVICE_COPY;
    }
    if (role != ROLE_KERNEL) {
        return ACTIVITY_NONE;
    }
    return part == PART_COMMUNICATION ? ACTIVITY_DEVICE_COMMUNICATION : ACTIVITY_DEVICE_COMPUTE;
}

static inline activity activity_of(const activity_sweep *sweep, activity_cursor *cursor,
                                   uint32_t index)
{
    const track *line = cursor->line;
    event_role role = event_role_of(sweep->trace, line, index);
    step_part part = event_part_of(sweep->trace, line, index);
    if (track_is_stream(line)) {
        return activity_on_device(role, part);
    }
    bool blocks = cursor->runs_steps || event_kind_of(sweep->trace, line, index)->blocks_step;
    if (role == ROLE_BOOKKEEPING || (line->role == TRACK_INPUT_THREAD && !blocks) ||
        (cursor->runs_steps && holds_a_step(sweep->trace, cursor, index))) {
        return ACTIVITY_NONE;
    }
    switch (part) {
    case PART_COMPUTE:
        return role == ROLE_OP || !sweep->has_ops ? ACTIVITY_COMPUTE : ACTIVITY_COMPUTE_SCOPE;
    case PART_COMMUNICATION:
        /* Gloo draws a message from its call to its wait, over whatever the thread does between. */
        blocks &= !span_starts_with(event_name(sweep->trace, line, index), "gloo:");
        return blocks ? ACTIVITY_COMMUNICATION : ACTIVITY_BACKGROUND_COMMUNICATION;
    case PART_INPUT:
        return blocks ? ACTIVITY_INPUT : ACTIVITY_UNKNOWN;
    case PART_COMPILE:
        return blocks ? ACTIVITY_COMPILE : ACTIVITY_UNKNOWN;
    case PART_CHECKPOINT:
        return blocks ? ACTIVITY_CHECKPOINT : ACTIVITY_UNKNOWN;
    default:
        return part == PART_IDLE ? ACTIVITY_NONE : ACTIVITY_UNKNOWN;
    }
}

/* The ops that a data loader runs are input, but a collective within "backward" is no compute. */
static inline activity activity_within(activity outer, activity own, bool runs_steps)
{
    if (outer == ACTIVITY_BACKGROUND_COMMUNICATION && own <= ACTIVITY_COMPUTE) {
        return runs_steps && own == ACTIVITY_COMPUTE ? own : outer;
    }
    bool is_more_exact = own == ACTIVITY_BACKGROUND_COMMUNICATION || own >= ACTIVITY_DEVICE_INPUT;
    return is_more_exact && (outer <= ACTIVITY_COMPUTE || own >= ACTIVITY_DEVICE_INPUT)
               ? own
               : MAX_OF(outer, own);
}

/* Opens the next event. False if that changes nothing. */
static inline bool open_next(activity_sweep *sweep, activity_cursor *cursor)
{
    const track *line = cursor->line;
    uint32_t index = cursor->index++;
    if (line->duration_ps[index] == 0) {
        return false;
    }
    activity own = activity_of(sweep, cursor, index);
    if (own == ACTIVITY_NONE) {
        return false;
    }
    /* Of two events that overlap in part, the later one takes over. */
    int64_t end_ps = event_end_ps(line, index);
    while (cursor->open.count > 0 && cursor->open.items[cursor->open.count - 1].end_ps < end_ps) {
        cursor->open.count--;
    }
    activity outer =
        cursor->open.count == 0 ? ACTIVITY_NONE : cursor->open.items[cursor->open.count - 1].doing;
    cursor->next = activity_within(outer, own, cursor->runs_steps);
    cursor->change_ps = line->start_ps[index];
    if (cursor->next != outer) {
        sweep->failed |= !array_push(&cursor->open, (open_event){end_ps, cursor->next});
    }
    return cursor->next != cursor->doing;
}

/* Finds the cursor's next change. False if there is none. */
static inline bool advance(activity_sweep *sweep, activity_cursor *cursor)
{
    const track *line = cursor->line;
    for (cursor->doing = cursor->next;;) {
        size_t depth = cursor->open.count;
        bool has_more = cursor->index < line->count;
        if (depth > 0 &&
            (!has_more || cursor->open.items[depth - 1].end_ps <= line->start_ps[cursor->index])) {
            cursor->change_ps = cursor->open.items[--cursor->open.count].end_ps;
            cursor->next = depth > 1 ? cursor->open.items[depth - 2].doing : ACTIVITY_NONE;
            if (cursor->next != cursor->doing) {
                return true;
            }
        } else if (!has_more) {
            return false;
        } else if (open_next(sweep, cursor)) {
            return true;
        }
    }
}

static inline void sift_down(activity_cursor **heap, size_t count, size_t at)
{
    activity_cursor *moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->change_ps < heap[child]->change_ps;
        if (heap[child]->change_ps >= moving->change_ps) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static void merge(activity_sweep *sweep, void (*visit)(void *, activity_stretch), void *context)
{
    activity_cursor **heap = sweep->heap.items;
    size_t count = sweep->heap.count;
    for (size_t i = count / 2; i-- > 0;) {
        sift_down(heap, count, i);
    }
    uint32_t tracks_doing[ACTIVITY_COUNT] = {[ACTIVITY_NONE] = (uint32_t)count};
    activity_stretch stretch = {0};
    while (count > 0 && !sweep->failed) {
        activity_cursor *cursor = heap[0];
        uint32_t active = stretch.active | ACTIVITY_BIT(cursor->next);
        tracks_doing[cursor->next]++;
        active &= ~((uint32_t)(--tracks_doing[cursor->doing] == 0) << cursor->doing);
        active &= ~ACTIVITY_BIT(ACTIVITY_NONE);
        if (active != stretch.active) {
            stretch.end_ps = cursor->change_ps;
            if (stretch.active != 0 && stretch.end_ps > stretch.begin_ps) {
                visit(context, stretch);
            }
            stretch = (activity_stretch){cursor->change_ps, 0, active};
        }
        if (!advance(sweep, cursor)) {
            heap[0] = heap[--count];
        }
        sift_down(heap, count, 0);
    }
}

bool activity_sweep_run(activity_sweep *sweep,
                        void (*visit)(void *context, activity_stretch stretch), void *context)
{
    for (size_t i = 0; i < sweep->cursors.count && !sweep->failed; i++) {
        if (advance(sweep, &sweep->cursors.items[i])) {
            sweep->failed |= !array_push(&sweep->heap, &sweep->cursors.items[i]);
        }
    }
    merge(sweep, visit, context);
    for (size_t i = 0; i < sweep->cursors.count; i++) {
        free(sweep->cursors.items[i].open.items);
    }
    free(sweep->cursors.items);
    free(sweep->heap.items);
    return !sweep->failed;
}
