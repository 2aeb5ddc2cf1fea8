/* Pairs the hosts' parts of each collective, and splits its time into waiting and transfer.
 *
 * No member can finish an all-reduce before the last has arrived, and all finish together. So the
 * shortest part is the transfer, and what the others have beyond it is waiting: that needs no
 * common clock. A send, a broadcast and the like let some go early, and are judged by the clock. */
#pragma once

#include "analysis/common/tool_input.h"

typedef struct match_member {
    uint32_t host; /* Indexes the views. */
    const exchange *part;
} match_member;

typedef struct match {
    match_member first; /* Of the first host that has it. */
    match_member late;  /* The last to arrive. */
    uint32_t member_count;
    uint32_t latest_added;
    bool goes_by_clock;
    bool is_partly_seen;
    int64_t transfer_ps; /* With one member, this includes its waiting. */
    int64_t longest_wait_ps;
} match;

typedef struct matching {
    const host_view *views;
    size_t view_count;
    ARRAY_OF(match) matches;
    ARRAY_OF(uint32_t) match_of; /* For each host's exchanges in turn. */
    ARRAY_OF(size_t) first_of_host;
} matching;

/* Points into `views`. False without memory; release `out` in either case. */
bool matching_make(const host_view *views, size_t count, matching *out);
void matching_release(matching *all);

/* `index` is in the host's `exchanges`. */
static inline const match *matching_of(const matching *all, size_t host, size_t index)
{
    return &all->matches.items[all->match_of.items[all->first_of_host.items[host] + index]];
}

/* How long the host waited there for the last to arrive. */
int64_t matching_wait_ps(const matching *all, size_t host, size_t index);

typedef struct late_arrival {
    size_t host;
    int64_t time_ps;   /* On that host's own clock. */
    int64_t waited_ps; /* By the host that was asked about. */
} late_arrival;

/* Who arrived last at the collective that `host` is in at `time_ps`, on its own clock. Of several,
 * that with the longest wait. False if it is in none that it waited in for another host. */
bool matching_late_at(const matching *all, size_t host, int64_t time_ps, late_arrival *out);
