#include "analysis/summary/stage_waits.h"

#include "model/op_name.h"
#include "model/order.h"

#include <stdlib.h>

/* Each moment takes a pass over the stages. */
enum { MAX_STAGES = 256 };

/* The consumer comes before every stage, and each stage before its inputs. */
enum { CONSUMER = 0 };

typedef struct stage {
    name_id path;
    uint32_t consumer;
    bool has_events;
    double running; /* Calls. */
    double inputs_running;
    double share; /* Of the current moment, with that of its inputs. */
    double waited_ps;
} stage;

typedef struct call_edge {
    int64_t time_ps;
    uint32_t stage;
    int32_t change;
} call_edge;

typedef struct pipeline {
    name_table paths;
    stage stages[MAX_STAGES + 1];
    size_t count;
    ARRAY_OF(call_edge) edges; /* A column. */
    bool is_too_large;
} pipeline;

/* Adds it if need be, after the stages that consume it. */
static uint32_t stage_of(pipeline *all, span path, size_t depth)
{
    name_id id = names_add(&all->paths, path);
    for (uint32_t i = 1; i < all->count; i++) {
        if (all->stages[i].path == id) {
            return i;
        }
    }
    bool has_consumer = depth > 0 && depth < MAX_STAGES;
    uint32_t consumer = has_consumer ? stage_of(all, stage_consumer(path), depth - 1) : CONSUMER;
    all->is_too_large |= all->count > MAX_STAGES || depth >= MAX_STAGES;
    if (all->is_too_large) {
        return NO_INDEX;
    }
    all->stages[all->count] = (stage){id, consumer};
    return (uint32_t)all->count++;
}

static bool map_kinds(pipeline *all, const host_trace *trace, uint32_t *stage_of_kind)
{
    buffer path = {0};
    for (size_t i = 0; i < trace->kinds.count && !all->is_too_large; i++) {
        const event_kind *kind = &trace->kinds.items[i];
        stage_of_kind[i] = kind->part == PART_INPUT ? CONSUMER : NO_INDEX;
        if (kind->role == ROLE_DATASET) {
            path.size = 0;
            stage_append_path(&path, names_get(&trace->names, kind->name));
            stage_of_kind[i] = stage_of(all, buffer_span(&path), stage_depth(buffer_span(&path)));
        }
        if (stage_of_kind[i] != NO_INDEX) {
            all->stages[stage_of_kind[i]].has_events = true;
        }
    }
    /* A path may name a stage that records nothing. */
    for (size_t i = 1; i < all->count; i++) {
        const stage *consumer = &all->stages[all->stages[i].consumer];
        all->stages[i].consumer =
            consumer->has_events ? all->stages[i].consumer : consumer->consumer;
    }
    bool done = !path.failed && !all->paths.failed;
    buffer_release(&path);
    return done;
}

static bool add_edges(pipeline *all, const host_trace *trace, const uint32_t *stage_of_kind,
                      time_window window)
{
    for (size_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; track_is_thread(line) && i < line->count; i++) {
            uint32_t which = stage_of_kind[line->kind[i]];
            if (which != NO_INDEX && (which != CONSUMER || window_has(window, trace, line, i)) &&
                !(column_push(&all->edges, (call_edge){line->start_ps[i], which, 1}) &&
                  column_push(&all->edges, (call_edge){event_end_ps(line, i), which, -1}))) {
                return false;
            }
        }
    }
    return true;
}

/* The consumer's events may nest, and only wrap the pipeline. */
static double calls_to_share(const pipeline *all, uint32_t index)
{
    const stage *one = &all->stages[index];
    return index == CONSUMER ? one->inputs_running : MAX_OF(one->running, one->inputs_running);
}

static void hand_down(pipeline *all, double length_ps)
{
    all->stages[CONSUMER].share = 1;
    for (uint32_t i = 1; i < all->count; i++) {
        stage *one = &all->stages[i];
        one->share = 0;
        if (one->running > 0) {
            one->share = all->stages[one->consumer].share * one->running /
                         calls_to_share(all, one->consumer);
            one->waited_ps +=
                length_ps * one->share * (1 - one->inputs_running / calls_to_share(all, i));
        }
    }
}

static bool edge_before(const void *edges, uint32_t left, uint32_t right)
{
    return ((const call_edge *)edges)[left].time_ps < ((const call_edge *)edges)[right].time_ps;
}

static bool sweep(pipeline *all)
{
    uint32_t *order = order_by(all->edges.count, edge_before, all->edges.items);
    int64_t now_ps = 0;
    for (size_t i = 0; order != NULL && i < all->edges.count; i++) {
        call_edge edge = all->edges.items[order[i]];
        if (all->stages[CONSUMER].running > 0 && edge.time_ps > now_ps) {
            hand_down(all, (double)(edge.time_ps - now_ps));
        }
        now_ps = edge.time_ps;
        stage *one = &all->stages[edge.stage];
        one->running += edge.change;
        all->stages[one->consumer].inputs_running += edge.stage == CONSUMER ? 0 : edge.change;
    }
    storage_free(order);
    return order != NULL;
}

bool stage_waits_add_up(const host_trace *trace, time_window window, host_summary *out)
{
    pipeline all = {.count = 1};
    uint32_t *stage_of_kind = calloc(trace->kinds.count + 1, sizeof *stage_of_kind);
    bool done = stage_of_kind != NULL && map_kinds(&all, trace, stage_of_kind);
    if (done && all.count > 1 && !all.is_too_large) {
        done = add_edges(&all, trace, stage_of_kind, window) && sweep(&all);
        for (size_t i = 1; i < all.count && done; i++) {
            name_id path = names_add(&out->names, names_get(&all.paths, all.stages[i].path));
            done = column_push(&out->stage_waits, (stage_wait){all.stages[i].waited_ps, path});
        }
    }
    free(stage_of_kind);
    column_release(&all.edges);
    names_release(&all.paths);
    return done;
}
