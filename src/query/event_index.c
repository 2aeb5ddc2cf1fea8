#include "query/event_index.h"

#include "analysis/summary/totals.h"
#include "base/clock.h"

#include <stdlib.h>

static bool add_steps(indexed_host *owner)
{
    const host_summary *summary = &owner->host->summary;
    uint32_t series = host_summary_main_series(summary);
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *one = &summary->steps.items[i];
        if (one->series != series) {
            continue;
        }
        if (owner->steps.count > 0) {
            time_window *last = &owner->steps.items[owner->steps.count - 1].time;
            last->end_ps = MIN_OF(last->end_ps, one->start_ps);
        }
        time_window time = {one->start_ps, step_end_ps(one) + step_after_total_ps(one)};
        if (!array_push(&owner->steps, (step_window){one->number, time})) {
            return false;
        }
    }
    return true;
}

static bool add_lanes(event_index *index, indexed_host *owner)
{
    const host_trace *trace = owner->host->trace;
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
        if (!array_push(&index->lanes, (lane){owner, trace, line, index->id_count})) {
            return false;
        }
        index->id_count += line->count;
    }
    index->kind_count += trace->kinds.count;
    return true;
}

bool event_index_make(event_index *index, const profile *capture)
{
    *index = (event_index){0};
    bool done = array_reserve(&index->hosts, capture->hosts.count);
    for (size_t i = 0; i < capture->hosts.count && done; i++) {
        indexed_host *owner = &index->hosts.items[index->hosts.count++];
        *owner = (indexed_host){&capture->hosts.items[i], .first_kind = index->kind_count,
                                .first_step = index->step_count};
        done = add_steps(owner) && (owner->host->trace == NULL || add_lanes(index, owner));
        index->step_count += owner->steps.count;
    }
    return done;
}

void event_index_release(event_index *index)
{
    for (size_t i = 0; i < index->lanes.count; i++) {
        storage_free(index->lanes.items[i].self_ps);
        free(index->lanes.items[i].launched);
    }
    for (size_t i = 0; i < index->hosts.count; i++) {
        free(index->hosts.items[i].steps.items);
    }
    free(index->lanes.items);
    free(index->hosts.items);
    args_release(&index->args);
    buffer_release(&index->scratch);
    *index = (event_index){0};
}

bool event_index_is_late(const event_index *index)
{
    return index->deadline_ns != 0 && clock_monotonic_ns() >= index->deadline_ns;
}

static bool lane_starts_by(const void *lanes, size_t at, const void *id)
{
    return ((const lane *)lanes)[at].first_id <= *(const int64_t *)id;
}

bool event_index_find(const event_index *index, int64_t id, event_row *out)
{
    if (id < 0 || id >= index->id_count) {
        return false;
    }
    size_t at = lower_bound(index->lanes.items, index->lanes.count, &id, lane_starts_by) - 1;
    *out = (event_row){(uint32_t)at, (uint32_t)(id - index->lanes.items[at].first_id)};
    return true;
}

static bool step_ends_by(const void *steps, size_t at, const void *time_ps)
{
    return ((const step_window *)steps)[at].time.end_ps <= *(const int64_t *)time_ps;
}

static bool step_holds(const indexed_host *owner, size_t at, int64_t time_ps)
{
    return at < owner->steps.count && owner->steps.items[at].time.begin_ps <= time_ps &&
           time_ps < owner->steps.items[at].time.end_ps;
}

uint32_t indexed_host_step_at(indexed_host *owner, int64_t time_ps)
{
    if (step_holds(owner, owner->recent_step, time_ps)) {
        return owner->recent_step;
    }
    owner->recent_step =
        (uint32_t)lower_bound(owner->steps.items, owner->steps.count, &time_ps, step_ends_by);
    return step_holds(owner, owner->recent_step, time_ps) ? owner->recent_step : NO_INDEX;
}

/* A few events are cheapest to walk below, and many to do in one pass over the track. */
int64_t lane_self_ps(lane *one, uint32_t index)
{
    const track *line = one->line;
    if (one->self_ps == NULL && one->walked_count > line->count / 32) {
        one->self_ps = track_self_times(line);
        one->walked_count = 0;
    }
    if (one->self_ps != NULL) {
        return one->self_ps[index];
    }
    int64_t self_ps = line->duration_ps[index];
    one->walked_count++;
    for (uint32_t i = index + 1;
         i < line->count && line->parent[i] != NO_INDEX && line->parent[i] >= index; i++) {
        self_ps = line->parent[i] == index ? MAX_OF(self_ps - line->duration_ps[i], 0) : self_ps;
        one->walked_count++;
    }
    return self_ps;
}

static index_range joined(index_range left, index_range right)
{
    return left.first == left.end ? right
           : right.first == right.end
               ? left
               : (index_range){MIN_OF(left.first, right.first), MAX_OF(left.end, right.end)};
}

/* Device work belongs to the step that launched it, which its own start does not tell. */
static bool place_launches(lane *one)
{
    one->launched = calloc(one->owner->steps.count + 1, sizeof *one->launched);
    for (uint32_t i = 0; one->launched != NULL && i < one->line->count; i++) {
        uint32_t at = lane_step_of(one, i);
        if (at != NO_INDEX) {
            one->launched[at] = joined(one->launched[at], (index_range){i, i + 1});
        }
    }
    return one->launched != NULL;
}

index_range lane_range_of_steps(lane *one, int64_t least, int64_t most)
{
    const track *line = one->line;
    if (line->launch != NULL && one->launched == NULL && !place_launches(one)) {
        return (index_range){0, line->count};
    }
    index_range found = {0};
    for (size_t i = 0; i < one->owner->steps.count; i++) {
        const step_window *window = &one->owner->steps.items[i];
        if (window->number >= least && window->number <= most) {
            found = joined(found, line->launch != NULL
                                      ? one->launched[i]
                                      : (index_range){track_first_from(line, window->time.begin_ps),
                                                      track_first_from(line, window->time.end_ps)});
        }
    }
    return found;
}
