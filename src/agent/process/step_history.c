#include "agent/process/step_history.h"

#include "model/step_name.h"

#include <stdlib.h>

enum { MAX_SUBTREES = 256, BATCH = 512 };

/* Not a part of the split, where it counts as what it holds, but a pause in the pace. */
enum { EVALUATION_SCOPE = PART_COUNT + 1 };

/* The parts within a finished scope whose parent has yet to finish. */
typedef struct subtree {
    uint64_t start;
    float part_ticks[HISTORY_PARTS];
    float evaluation_ticks;
} subtree;

/* A scope's `category` argument, which overrides what its name suggests. */
typedef struct stated_part {
    uint64_t scope_start;
    step_part part;
} stated_part;

struct ring_follower {
    ring_cursor cursor;
    subtree subtrees[MAX_SUBTREES];
    size_t subtree_count;
    uint64_t step_end;    /* Of the latest. */
    ring_record category; /* The argument whose text comes next, if its start is not 0. */
    stated_part stated[RING_NO_SLOT + 1];
};

bool step_history_init(step_history *history)
{
    /* Pages of these that are never touched cost nothing. */
    *history = (step_history){.steps = calloc(HISTORY_STEPS, sizeof(history_step)),
                              .part_of_name = calloc(SEGMENT_NAME_IDS, 1)};
    return history->steps != NULL && history->part_of_name != NULL;
}

void step_history_release(step_history *history)
{
    for (size_t i = 0; i < history->followers.count; i++) {
        free(history->followers.items[i]);
    }
    free(history->followers.items);
    free(history->markers.items);
    free(history->steps);
    free(history->part_of_name);
    *history = (step_history){0};
}

static int compare_ticks(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

uint64_t step_series_percentile(const step_series *series, int percent)
{
    size_t count = MIN_OF(series->count, SERIES_RECENT);
    uint64_t sorted[SERIES_RECENT];
    memcpy(sorted, series->recent, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_ticks);
    return count == 0 ? 0 : sorted[((count - 1) * (size_t)percent + 50) / 100];
}

static unsigned part_of(step_history *history, const segment_view *view,
                        const ring_follower *follower, const ring_record *scope)
{
    const stated_part *stated = &follower->stated[MIN_OF(label_slot(scope->label), RING_NO_SLOT)];
    if (stated->scope_start == scope->start) {
        return stated->part;
    }
    uint32_t name = label_name(scope->label) % SEGMENT_NAME_IDS;
    if (history->part_of_name[name] == 0) {
        span text = segment_view_name(view, name);
        step_part part = step_part_of_scope(text);
        bool is_evaluation = part == PART_OTHER && step_name_is_evaluation(text);
        history->part_of_name[name] = 1 + (is_evaluation ? EVALUATION_SCOPE : part);
    }
    return history->part_of_name[name] - 1;
}

static void add_parts(subtree *sum, const subtree *more)
{
    for (size_t part = 0; part < HISTORY_PARTS; part++) {
        sum->part_ticks[part] += more->part_ticks[part];
    }
    sum->evaluation_ticks += more->evaluation_ticks;
}

/* Children finish before their parent, so they are the subtrees on top that began inside it. */
static subtree take_children(ring_follower *follower, uint64_t start)
{
    subtree sum = {.start = start};
    while (follower->subtree_count > 0 &&
           follower->subtrees[follower->subtree_count - 1].start >= start) {
        add_parts(&sum, &follower->subtrees[--follower->subtree_count]);
    }
    return sum;
}

/* The innermost scope that names a part gets the time. */
static void add_scope(ring_follower *follower, const ring_record *scope, unsigned part)
{
    subtree sum = take_children(follower, scope->start);
    float claimed = 0;
    for (size_t each = 0; each < HISTORY_PARTS; each++) {
        claimed += sum.part_ticks[each];
    }
    /* Of a scope that holds steps, only the time after the last is not theirs. */
    uint64_t end = record_end(scope);
    float ticks = (float)(end - MIN_OF(MAX_OF(scope->start, follower->step_end), end));
    if (part == EVALUATION_SCOPE) {
        sum.evaluation_ticks = MAX_OF(ticks - claimed + sum.part_ticks[PART_COMPUTE], 0);
    } else {
        sum.part_ticks[part] += MAX_OF(ticks - claimed, 0);
    }
    if (follower->subtree_count == MAX_SUBTREES) {
        /* Merging neighbours keeps the totals, and blurs only which parent had them. */
        for (size_t i = 0; i < MAX_SUBTREES / 2; i++) {
            follower->subtrees[i] = follower->subtrees[2 * i];
            add_parts(&follower->subtrees[i], &follower->subtrees[2 * i + 1]);
        }
        follower->subtree_count = MAX_SUBTREES / 2;
    }
    follower->subtrees[follower->subtree_count++] = sum;
}

static step_series *series_named(step_history *history, uint32_t name)
{
    for (size_t i = 0; i < history->series_count; i++) {
        if (history->series[i].name == name) {
            return &history->series[i];
        }
    }
    if (history->series_count == HISTORY_MAX_SERIES) {
        return NULL;
    }
    history->series[history->series_count].name = name;
    return &history->series[history->series_count++];
}

static void add_step(step_history *history, uint32_t ring, const ring_record *record,
                     step_observer *observe, void *context)
{
    ring_follower *follower = history->followers.items[ring];
    history_step *step = step_history_at(history, history->count);
    subtree inside = take_children(follower, record->start);
    subtree before = take_children(follower, 0);
    *step = (history_step){.record = *record,
                           .evaluation_ticks = inside.evaluation_ticks,
                           .input_before_ticks = before.part_ticks[PART_INPUT],
                           .pause_before_ticks = before.part_ticks[PART_CHECKPOINT] +
                                                 before.part_ticks[PART_COMPILE] +
                                                 before.evaluation_ticks,
                           .ring = ring};
    memcpy(step->part_ticks, inside.part_ticks, sizeof step->part_ticks);
    memcpy(step->before_ticks, before.part_ticks, sizeof step->before_ticks);
    follower->step_end = record->end;

    step_series *series = series_named(history, label_name(record->label));
    observe(context, step, series);
    if (series != NULL) {
        step_series_add(series, record_ticks(record), history->count);
    }
    history->latest_end_ticks = MAX_OF(history->latest_end_ticks, record->end);
    history->count++;
}

static void note_argument(ring_follower *follower, const segment_view *view,
                          const ring_record *record)
{
    if (label_kind(record->label) == RECORD_TEXT && follower->category.start != 0) {
        span text = {(const char *)record, MIN_OF(follower->category.value, RECORD_TEXT_BYTES)};
        follower->stated[MIN_OF(label_slot(follower->category.label), RING_NO_SLOT)] =
            (stated_part){follower->category.start, step_part_named(text)};
    }
    bool is_category = label_kind(record->label) == RECORD_ARGUMENT &&
                       record->end >> 32 == ARGUMENT_TEXT &&
                       span_is(segment_view_name(view, label_name(record->label)), "category");
    follower->category = is_category ? *record : (ring_record){0};
}

/* One that holds the latest takes its place. */
static void add_checkpoint(step_history *history, const ring_record *scope)
{
    uint64_t *count = &history->checkpoint_count;
    *count -= *count > 0 &&
              history->checkpoints[(*count - 1) % HISTORY_CHECKPOINTS].start >= scope->start;
    history->checkpoints[(*count)++ % HISTORY_CHECKPOINTS] = *scope;
}

static void tell_listener(const step_history *history, const ring_record *record, unsigned part)
{
    if (history->listener.hear != NULL) {
        history->listener.hear(history->listener.context, record, part);
    }
}

static void follow_ring(step_history *history, const segment_view *view, uint32_t ring,
                        step_observer *observe, void *context)
{
    ring_follower *follower = history->followers.items[ring];
    uint64_t head = ring_head(view, ring);
    ring_record batch[BATCH];
    for (size_t count = 0;
         (count = ring_read(view, ring, &follower->cursor, head, batch, BATCH)) > 0;) {
        for (const ring_record *record = batch; record < batch + count; record++) {
            record_kind kind = label_kind(record->label);
            if (kind == RECORD_STEP) {
                add_step(history, ring, record, observe, context);
            } else if (kind == RECORD_ARGUMENT || kind == RECORD_TEXT) {
                note_argument(follower, view, record);
            } else if (kind == RECORD_MARKER) {
                (void)array_push(&history->markers, *record);
            } else if (kind == RECORD_COUNTER) {
                tell_listener(history, record, PART_OTHER);
            } else if (kind == RECORD_SCOPE) {
                unsigned part = part_of(history, view, follower, record);
                if (part < PART_OTHER || part == EVALUATION_SCOPE) {
                    add_scope(follower, record, part);
                    tell_listener(history, record, part);
                }
                if (part == PART_CHECKPOINT) {
                    add_checkpoint(history, record);
                }
            }
        }
    }
}

void step_history_update(step_history *history, segment_view *view, step_observer *observe,
                         void *context)
{
    uint32_t ring_count = segment_view_count_rings(view);
    while (history->followers.count < ring_count) {
        ring_follower *follower = calloc(1, sizeof *follower);
        if (follower == NULL || !array_push(&history->followers, follower)) {
            free(follower);
            break;
        }
    }
    for (uint32_t ring = 0; ring < history->followers.count; ring++) {
        follow_ring(history, view, ring, observe, context);
    }
}
