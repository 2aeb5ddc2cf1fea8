#include "analysis/common/stack_tally.h"

tally_key tally_key_of_function(const host_summary *summary, uint32_t frame, uint32_t group)
{
    const stack_frame *one = &summary->frames.items[frame];
    return (tally_key){summary_name(summary, one->function), summary_name(summary, one->file),
                       SPAN(""), 0, group};
}

tally_key tally_key_of_line(const host_summary *summary, uint32_t frame, uint32_t group)
{
    tally_key key = tally_key_of_function(summary, frame, group);
    key.line = summary->frames.items[frame].line;
    return key;
}

static uint64_t hash_of(tally_key key)
{
    uint64_t hash = text_hash(text_hash(name_hash(key.function), key.file), key.scope);
    return id_mix(hash, id_pair(key.line, key.group));
}

const tally_row *tally_find(const stack_tally *all, tally_key key)
{
    uint32_t place = id_map_get(&all->places, hash_of(key));
    return place == NO_INDEX ? NULL : &all->rows.items[place];
}

tally_row *tally_row_of(stack_tally *all, tally_key key)
{
    uint64_t hash = hash_of(key);
    uint32_t place = id_map_get(&all->places, hash);
    if (place != NO_INDEX) {
        return &all->rows.items[place];
    }
    place = (uint32_t)all->rows.count;
    all->failed |=
        !column_push(&all->rows, (tally_row){key}) || !id_map_put(&all->places, hash, place);
    return all->failed ? &all->spare : &all->rows.items[place];
}

void tally_add_own(tally_row *row, const stack_total *samples)
{
    row->own_ps += samples->time_ps;
    row->slow_ps += samples->slow_ps;
    row->state_ps[samples->state] += samples->time_ps;
    row->count += samples->count;
}

void tally_add_total(tally_row *row, const stack_total *samples, double time_ps)
{
    row->total_ps += row->counted == samples ? 0 : time_ps;
    row->counted = samples;
}

void tally_release(stack_tally *all)
{
    column_release(&all->rows);
    id_map_release(&all->places);
}
