#include "analysis/common/combined.h"

#include "analysis/summary/totals.h"

/* The row's place, or NO_INDEX with `key` free for it. */
static uint32_t place_of(const combined_totals *all, const combined_total *like, uint64_t *key)
{
    *key = id_mix(name_hash(like->name), name_hash(like->type) + like->apart);
    for (uint32_t place; (place = id_map_get(&all->places, *key)) != NO_INDEX; ++*key) {
        const combined_total *row = &all->rows.items[place];
        if (span_equal(row->name, like->name) && span_equal(row->type, like->type) &&
            row->apart == like->apart) {
            return place;
        }
    }
    return NO_INDEX;
}

const combined_total *combined_find(const combined_totals *all, const combined_total *like)
{
    uint64_t key = 0;
    uint32_t place = place_of(all, like, &key);
    return place == NO_INDEX ? NULL : &all->rows.items[place];
}

void combined_add(combined_totals *all, combined_total more)
{
    uint64_t key = 0;
    uint32_t place = place_of(all, &more, &key);
    if (place != NO_INDEX) {
        time_total_add(&all->rows.items[place].time, more.time);
    } else {
        all->failed |= !column_push(&all->rows, more) ||
                       !id_map_put(&all->places, key, (uint32_t)all->rows.count - 1);
    }
}

static void combine(const tool_input *input, bool wants_bookkeeping, combined_totals *out)
{
    FOR_EACH_HOST(view, input)
    {
        for (size_t i = 0; i < view->summary->totals.count; i++) {
            const name_total *total = &view->summary->totals.items[i];
            if (total->role == ROLE_BOOKKEEPING && !wants_bookkeeping) {
                continue;
            }
            combined_add(out, (combined_total){summary_name(view->summary, total->name), SPAN(""),
                                               total->is_uncounted, total->time, total});
        }
    }
}

void combine_events(const tool_input *input, combined_totals *out)
{
    combine(input, true, out);
}

void combine_work(const tool_input *input, combined_totals *out)
{
    combine(input, false, out);
}

void combine_ops(const tool_input *input, combined_totals *out)
{
    FOR_EACH_HOST(view, input)
    {
        for (size_t i = 0; i < view->summary->ops.count; i++) {
            const op_total *op = &view->summary->ops.items[i];
            combined_add(out, (combined_total){summary_name(view->summary, op->name),
                                               summary_name(view->summary, op->type),
                                               op->on_device != 0, op->time, NULL});
        }
    }
}

bool combined_is_work(const combined_total *event)
{
    const name_total *first = event->first;
    return first->role != ROLE_BOOKKEEPING && event->time.total_ps > 0 &&
           (first->role != ROLE_RUNTIME || first->part != PART_OTHER ||
            span_is(event->name, PYTHON_GC_SCOPE));
}

void combined_release(combined_totals *all)
{
    column_release(&all->rows);
    id_map_release(&all->places);
}
