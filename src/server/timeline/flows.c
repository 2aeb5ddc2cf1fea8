#include "server/timeline/flows.h"

#include "model/order.h"

enum { NAME_BYTES = 96 };

typedef enum flow_side { SIDE_FROM, SIDE_TO, SIDE_COUNT } flow_side;

typedef struct flow_end {
    uint32_t track;
    int64_t time_ps;
} flow_end;

typedef struct flow_sorting {
    const flow *flows;
    flow_side side;
} flow_sorting;

static flow_end end_of(const flow *arrow, flow_side side)
{
    return side == SIDE_FROM ? (flow_end){arrow->from_track, arrow->from_ps}
                             : (flow_end){arrow->to_track, arrow->to_ps};
}

static bool end_before(flow_end left, flow_end right)
{
    return left.track != right.track ? left.track < right.track : left.time_ps < right.time_ps;
}

static bool flow_before(const void *context, uint32_t left, uint32_t right)
{
    const flow_sorting *by = context;
    return end_before(end_of(&by->flows[left], by->side), end_of(&by->flows[right], by->side));
}

static bool find_flows(timeline_host *owner)
{
    column_release(&owner->flows);
    bool done = host_find_flows(owner->source->trace, &owner->flows, NULL) == STEPSCOPE_OK;
    for (flow_side side = 0; side < SIDE_COUNT && done; side++) {
        storage_free(owner->flow_order[side]);
        owner->flow_order[side] =
            order_by(owner->flows.count, flow_before, &(flow_sorting){owner->flows.items, side});
        done = owner->flow_order[side] != NULL;
    }
    return done;
}

static const flow *flow_at(const timeline_host *owner, flow_side side, size_t position)
{
    return &owner->flows.items[owner->flow_order[side][position]];
}

typedef struct flow_search {
    flow_side side;
    flow_end wanted;
} flow_search;

static bool ends_earlier(const void *items, size_t index, const void *key)
{
    const flow_search *search = key;
    return end_before(end_of(flow_at(items, search->side, index), search->side), search->wanted);
}

static size_t first_from(const timeline_host *owner, flow_side side, flow_end wanted)
{
    return lower_bound(owner, owner->flows.count, &(flow_search){side, wanted}, ends_earlier);
}

static void write_end(json_writer *json, const char *key, const timeline *layout,
                      const timeline_host *owner, flow_end end)
{
    const timeline_track *shown = &layout->tracks.items[owner->first_track + end.track];
    uint32_t index = track_event_at(shown->line, end.time_ps);
    json_begin_object(json, key);
    json_write_int(json, "track", owner->first_track + end.track);
    json_write_int(json, "row", zoom_track_row_of(&shown->zoom, index));
    json_write_int(json, "time_ps", end.time_ps + owner->source->shift_ps);
    if (index != NO_INDEX) {
        span name = event_name(owner->source->trace, shown->line, index);
        json_write_int(json, "event", index);
        json_write_span(json, "name", (span){name.data, MIN_OF(name.size, NAME_BYTES)});
    }
    json_end_object(json);
}

bool timeline_write_flows(json_writer *json, timeline *layout, uint32_t track_number,
                          zoom_window window)
{
    const timeline_track *shown = &layout->tracks.items[track_number];
    timeline_host *owner = shown->owner;
    if (shown->line == NULL || timeline_track_is_steps(shown)) {
        return true;
    }
    pthread_mutex_lock(&layout->flows_lock);
    bool has_flows = owner->has_flows = owner->has_flows || find_flows(owner);
    pthread_mutex_unlock(&layout->flows_lock);

    int64_t shift_ps = owner->source->shift_ps;
    flow_end last = {track_number - owner->first_track, window.end_ps - shift_ps};
    for (flow_side side = 0; side < SIDE_COUNT && has_flows; side++) {
        flow_end next = {last.track, window.begin_ps - shift_ps};
        for (size_t position; (position = first_from(owner, side, next)) < owner->flows.count;) {
            const flow *arrow = flow_at(owner, side, position);
            if (end_before(last, end_of(arrow, side))) {
                break;
            }
            json_begin_object(json, NULL);
            write_end(json, "from", layout, owner, end_of(arrow, SIDE_FROM));
            write_end(json, "to", layout, owner, end_of(arrow, SIDE_TO));
            json_end_object(json);
            next.time_ps = end_of(arrow, side).time_ps + MAX_OF(window.grain_ps, 1);
        }
    }
    return has_flows;
}
