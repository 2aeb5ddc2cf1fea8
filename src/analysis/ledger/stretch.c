#include "analysis/ledger/stretch.h"

#include "model/order.h"

static void flatten_until(flattening *work, int64_t time_ps)
{
    while (work->now_ps < MIN_OF(time_ps, work->last_end_ps) && !work->failed) {
        const time_owner *best = work->ranking;
        while (work->open[*best].owner == OWNER_NONE || work->open[*best].end_ps <= work->now_ps) {
            best++;
        }
        stretch piece = work->open[*best];
        piece.start_ps = work->now_ps;
        piece.end_ps = work->now_ps = MIN_OF(piece.end_ps, time_ps);
        stretch *last = work->out->count == 0 ? NULL : &work->out->items[work->out->count - 1];
        if (last != NULL && last->end_ps == piece.start_ps && last->owner == piece.owner &&
            last->kind == piece.kind) {
            last->end_ps = piece.end_ps;
        } else {
            work->failed = !column_push(work->out, piece);
        }
    }
    work->now_ps = time_ps;
}

void flattening_add(flattening *work, stretch next)
{
    if (!work->has_begun) {
        work->now_ps = work->last_end_ps = next.start_ps;
        work->has_begun = true;
    }
    flatten_until(work, next.start_ps);
    stretch *open = &work->open[next.owner];
    if (open->owner == OWNER_NONE || next.end_ps > open->end_ps) {
        *open = next;
    }
    work->last_end_ps = MAX_OF(work->last_end_ps, next.end_ps);
}

bool flattening_end(flattening *work)
{
    flatten_until(work, work->last_end_ps);
    return !work->failed;
}

static bool starts_before(const void *context, uint32_t left, uint32_t right)
{
    const stretch *items = context;
    return items[left].start_ps < items[right].start_ps;
}

bool stretches_flatten(stretch_list *list, const time_owner *ranking)
{
    uint32_t *order = order_by(list->count, starts_before, list->items);
    stretch_list flat = {0};
    flattening work = {ranking, &flat, .failed = order == NULL};
    for (size_t i = 0; i < list->count && !work.failed; i++) {
        flattening_add(&work, list->items[order[i]]);
    }
    bool done = flattening_end(&work);
    storage_free(order);
    column_release(list);
    *list = flat;
    return done;
}

static bool has_ended(const void *items, size_t index, const void *key)
{
    return ((const stretch *)items)[index].end_ps <= *(const int64_t *)key;
}

size_t stretches_from(const stretch_list *list, int64_t time_ps)
{
    return lower_bound(list->items, list->count, &time_ps, has_ended);
}

time_owner stretches_owner_at(const stretch_list *list, int64_t time_ps)
{
    size_t at = stretches_from(list, time_ps);
    return at < list->count && list->items[at].start_ps <= time_ps ? list->items[at].owner
                                                                   : OWNER_NONE;
}
