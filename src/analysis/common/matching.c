#include "analysis/common/matching.h"

#include <ctype.h>

/* Numbers start again with an epoch or a new group. */
enum { MOST_REPEATS = 16 };

/* By its trace, or else by a name such as "worker3". -1 if unknown. */
static int64_t rank_of(const host_view *view)
{
    int64_t rank = -1;
    span name = span_of(view->name);
    size_t size = name.size;
    while (size > 0 && isdigit((unsigned char)name.data[size - 1])) {
        size--;
    }
    span stem = {name.data, size};
    return text_to_int(summary_fact_value(view->summary, "rank"), &rank) ||
                   ((span_is(stem, "worker") || span_is(stem, "rank")) &&
                    text_to_int((span){name.data + size, name.size - size}, &rank))
               ? rank
               : -1;
}

/* 0 for one that cannot be matched. */
static uint64_t key_of(const host_summary *summary, const exchange *one, int64_t rank)
{
    uint64_t key = name_hash(summary_name(summary, one->group));
    key = id_mix(key, (uint64_t)one->number);
    key = id_mix(key, (one->flags & EXCHANGE_IS_NUMBERED) != 0 ? 0 : ~(uint64_t)one->step_number);
    if (!exchange_is_message(one)) {
        /* Our hooks' times are not comparable with a tracer's. */
        key = id_mix(key, id_pair(one->kind, one->flags & EXCHANGE_BY_HOOKS));
        return one->number > 0 ? key : 0;
    }
    int64_t peer =
        one->peer < 0 && one->group_size == 2 && (rank == 0 || rank == 1) ? 1 - rank : one->peer;
    uint64_t route = one->kind == COLLECTIVE_SEND ? id_pair((uint32_t)rank, (uint32_t)peer)
                                                  : id_pair((uint32_t)peer, (uint32_t)rank);
    return one->number > 0 && peer >= 0 && rank >= 0 ? id_mix(key, ~route) : 0;
}

static bool join(matching *all, id_map *by_key, match_member member, uint64_t key)
{
    uint32_t index = key == 0 ? NO_INDEX : id_map_get(by_key, key);
    for (size_t repeat = 0;
         index != NO_INDEX && all->matches.items[index].latest_added == member.host; repeat++) {
        key = repeat < MOST_REPEATS ? id_mix(key, 1) : 0;
        index = key == 0 ? NO_INDEX : id_map_get(by_key, key);
    }
    if (index == NO_INDEX) {
        index = (uint32_t)all->matches.count;
        if (!column_push(&all->matches, (match){member, member, .transfer_ps = INT64_MAX}) ||
            (key != 0 && !id_map_put(by_key, key, index))) {
            return false;
        }
    }
    match *found = &all->matches.items[index];
    found->member_count++;
    found->latest_added = member.host;
    found->is_partly_seen |= (member.part->flags & EXCHANGE_PARTLY_SEEN) != 0;
    found->goes_by_clock = found->is_partly_seen || !exchange_holds_all(member.part);
    return column_push(&all->match_of, index);
}

static int64_t arrival_ps(const matching *all, match_member member)
{
    return member.part->start_ps + all->views[member.host].shift_ps;
}

static int64_t length_ps(const exchange *one)
{
    return one->end_ps - one->start_ps;
}

static void note_arrival(const matching *all, match *found, match_member member)
{
    if (found->goes_by_clock ? arrival_ps(all, member) > arrival_ps(all, found->late)
                             : length_ps(member.part) < length_ps(found->late.part)) {
        found->late = member;
    }
}

/* A sender may be done before the receiver has anything, so a message ends with its receive. */
static void note_transfer(const matching *all, match *found, match_member member)
{
    int64_t after_ps =
        found->goes_by_clock
            ? member.part->end_ps + all->views[member.host].shift_ps - arrival_ps(all, found->late)
            : length_ps(member.part);
    if (found->member_count == 1 || member.part->kind != COLLECTIVE_SEND) {
        found->transfer_ps =
            after_ps < 0 ? found->transfer_ps : MIN_OF(found->transfer_ps, after_ps);
    }
}

int64_t matching_wait_ps(const matching *all, size_t host, size_t index)
{
    const match *found = matching_of(all, host, index);
    const exchange *own = &all->views[host].summary->exchanges.items[index];
    if (!found->goes_by_clock) {
        return length_ps(own) - length_ps(found->late.part);
    }
    int64_t until_ps =
        MIN_OF(arrival_ps(all, found->late) - all->views[host].shift_ps, own->end_ps);
    return MAX_OF(until_ps - own->blocks_ps, 0);
}

bool matching_make(const host_view *views, size_t count, matching *out)
{
    *out = (matching){views, count};
    id_map by_key = {0};
    bool done = true;
    for (uint32_t host = 0; host < count && done; host++) {
        const host_summary *summary = views[host].summary;
        int64_t rank = rank_of(&views[host]);
        done = column_push(&out->first_of_host, out->match_of.count);
        for (size_t i = 0; i < summary->exchanges.count && done; i++) {
            const exchange *one = &summary->exchanges.items[i];
            done = join(out, &by_key, (match_member){host, one}, key_of(summary, one, rank));
        }
    }
    id_map_release(&by_key);
    for (size_t pass = 0; pass < 2 && done; pass++) {
        for (uint32_t host = 0, at = 0; host < count; host++) {
            for (size_t i = 0; i < views[host].summary->exchanges.count; i++) {
                match *found = &out->matches.items[out->match_of.items[at++]];
                match_member member = {host, &views[host].summary->exchanges.items[i]};
                if (pass == 0) {
                    note_arrival(out, found, member);
                } else {
                    note_transfer(out, found, member);
                    found->longest_wait_ps =
                        MAX_OF(found->longest_wait_ps, matching_wait_ps(out, host, i));
                }
            }
        }
    }
    for (size_t i = 0; i < out->matches.count; i++) {
        match *found = &out->matches.items[i];
        found->transfer_ps = found->transfer_ps == INT64_MAX ? 0 : found->transfer_ps;
    }
    return done;
}

void matching_release(matching *all)
{
    column_release(&all->matches);
    column_release(&all->match_of);
    column_release(&all->first_of_host);
}

bool matching_late_at(const matching *all, size_t host, int64_t time_ps, late_arrival *out)
{
    const host_summary *summary = all->views[host].summary;
    *out = (late_arrival){0};
    for (size_t i = 0;
         i < summary->exchanges.count && summary->exchanges.items[i].start_ps <= time_ps; i++) {
        int64_t waited_ps =
            summary->exchanges.items[i].end_ps < time_ps ? 0 : matching_wait_ps(all, host, i);
        if (waited_ps > out->waited_ps) {
            match_member late = matching_of(all, host, i)->late;
            *out = (late_arrival){late.host, late.part->start_ps, waited_ps};
        }
    }
    return out->waited_ps > 0;
}
