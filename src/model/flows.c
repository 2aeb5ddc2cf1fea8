#include "model/flows.h"

#include "model/args.h"
#include "model/order.h"

typedef ARRAY_OF(flow_point) point_list;

static bool add_point(point_list *points, const arg_list *args, flow_point point)
{
    const arg *id = args_find(args, point.starts ? "_p" : "_c");
    if (id == NULL) {
        return true;
    }
    int64_t type = args_int(args, point.starts ? "_pt" : "_ct", 0);
    point.key = id_mix((uint64_t)type, (uint64_t)id->integer);
    return column_push(points, point);
}

static bool collect_points(const host_trace *trace, point_list *points)
{
    arg_list args = {0};
    bool done = true;
    for (size_t i = 0; i < trace->flow_points.count && done; i++) {
        done = column_push(points, trace->flow_points.items[i]);
    }
    for (uint32_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; i < line->count && done; i++) {
            if ((line->marks[i] & MARK_FLOW) != 0) {
                args_read(&args, trace, line, i);
                done =
                    add_point(points, &args, (flow_point){0, line->start_ps[i], index, 0, true}) &&
                    add_point(points, &args, (flow_point){0, line->start_ps[i], index, 0, false});
            }
        }
    }
    done &= !args.failed;
    args_release(&args);
    return done;
}

static bool point_before(const void *context, uint32_t left, uint32_t right)
{
    const flow_point *a = (const flow_point *)context + left;
    const flow_point *b = (const flow_point *)context + right;
    if (a->key != b->key) {
        return a->key < b->key;
    }
    return a->time_ps != b->time_ps ? a->time_ps < b->time_ps : a->starts > b->starts;
}

/* Ids are used again, so each end belongs to the latest start with its key. */
static bool join_points(const point_list *points, flow_list *out)
{
    uint32_t *order = order_by(points->count, point_before, points->items);
    const flow_point *from = NULL;
    bool done = order != NULL;
    for (size_t i = 0; i < points->count && done; i++) {
        const flow_point *to = &points->items[order[i]];
        if (to->starts) {
            from = to;
        } else if (from != NULL && from->key == to->key) {
            done = column_push(
                out, (flow){from->time_ps, to->time_ps, from->track, to->track, to->name});
        }
    }
    storage_free(order);
    return done;
}

static bool add_launches(const host_trace *trace, flow_list *out)
{
    for (uint32_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; line->launch != NULL && i < line->count; i++) {
            flow launch = {event_cause_ps(trace, line, i), line->start_ps[i], line->launch[i].track,
                           index, 0};
            if (launch.from_track != NO_INDEX && !column_push(out, launch)) {
                return false;
            }
        }
    }
    return true;
}

stepscope_status host_find_flows(const host_trace *trace, flow_list *out, stepscope_error *error)
{
    point_list points = {0};
    bool done =
        collect_points(trace, &points) && join_points(&points, out) && add_launches(trace, out);
    column_release(&points);
    return done ? STEPSCOPE_OK : error_no_memory(error);
}
