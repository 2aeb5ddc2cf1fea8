/* The events of all hosts as one numbered sequence, for one query.
 *
 * A lane is a track with its host, and an event's id is its lane's first id plus its place there.
 * Making the index reads no event. What needs a pass over a track is worked out when a query first
 * wants it. */
#pragma once

#include "analysis/summary/time_window.h"
#include "model/args.h"
#include "model/profile.h"

/* A step of a host's main series, with the gap after it, as `report --steps` has it. */
typedef struct step_window {
    int64_t number;
    time_window time;
} step_window;

typedef struct indexed_host {
    const profile_host *host;
    ARRAY_OF(step_window) steps; /* In order, and not overlapping. */
    uint32_t recent_step;
    size_t first_kind; /* How many kinds and steps the hosts before it have. */
    size_t first_step;
} indexed_host;

typedef struct index_range {
    uint32_t first;
    uint32_t end;
} index_range;

typedef struct lane {
    indexed_host *owner;
    const host_trace *trace;
    const track *line;
    int64_t first_id;
    int64_t *self_ps;      /* NULL until it pays to have them all. */
    size_t walked_count;   /* Events visited for self times before that. */
    index_range *launched; /* By step: where its device work is. NULL until wanted. */
} lane;

typedef struct event_row {
    uint32_t lane;
    uint32_t index;
} event_row;

typedef struct event_index {
    ARRAY_OF(indexed_host) hosts;
    ARRAY_OF(lane) lanes;
    int64_t id_count;
    size_t kind_count;
    size_t step_count;
    arg_list args;
    buffer scratch;
    int64_t deadline_ns; /* On the monotonic clock; 0 for none. */
    uint64_t read_count; /* Events that the query has looked at. */
} event_index;

/* False without memory. Release `index` in either case. */
bool event_index_make(event_index *index, const profile *capture);
void event_index_release(event_index *index);

bool event_index_is_late(const event_index *index);

/* False if no event has that id. */
bool event_index_find(const event_index *index, int64_t id, event_row *out);

/* The place in `steps` of the one at that time, or NO_INDEX. */
uint32_t indexed_host_step_at(indexed_host *owner, int64_t time_ps);

static inline uint32_t lane_step_of(const lane *one, uint32_t index)
{
    return indexed_host_step_at(one->owner, event_cause_ps(one->trace, one->line, index));
}

int64_t lane_self_ps(lane *one, uint32_t index);

/* Holds every event of the steps with numbers from `least` to `most`, and perhaps others. */
index_range lane_range_of_steps(lane *one, int64_t least, int64_t most);
