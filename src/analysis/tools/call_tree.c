/* Events merged by their chain of parents, over all threads and hosts. */
#include "analysis/summary/totals.h"
#include "analysis/tools/name_tree.h"
#include "analysis/tools/tools.h"

static bool add_track(name_tree *tree, const host_view *view, const track *line,
                      const name_id *names)
{
    int64_t *self_ps = track_self_times(line);
    uint32_t *nodes = storage_resize(NULL, 0, line->count * sizeof *nodes);
    bool done = self_ps != NULL && nodes != NULL;
    for (uint32_t i = 0; i < line->count && done; i++) {
        nodes[i] = line->parent[i] == NO_INDEX ? NO_INDEX : nodes[line->parent[i]];
        if (window_has(view->window, view->trace, line, i) &&
            event_role_of(view->trace, line, i) != ROLE_BOOKKEEPING) {
            nodes[i] = name_tree_node(tree, nodes[i], names[line->kind[i]]);
            done = nodes[i] != NO_INDEX;
            if (done) {
                time_total_add(&tree->nodes.items[nodes[i]].time,
                               (time_total){1, (double)line->duration_ps[i], (double)self_ps[i]});
            }
        }
    }
    storage_free(self_ps);
    storage_free(nodes);
    return done;
}

static bool add_host(name_tree *tree, const host_view *view)
{
    const host_trace *trace = view->trace;
    name_id *names = storage_resize(NULL, 0, trace->kinds.count * sizeof *names);
    bool done = names != NULL;
    for (size_t i = 0; i < trace->kinds.count && done; i++) {
        span name = names_get(&trace->names, trace->kinds.items[i].name);
        names[i] = names_add(&tree->names,
                             trace->kinds.items[i].is_step ? span_take_until(&name, '#') : name);
    }
    for (size_t i = 0; i < trace->tracks.count && done; i++) {
        const track *line = &trace->tracks.items[i];
        done =
            !(track_is_thread(line) || track_is_stream(line)) || add_track(tree, view, line, names);
    }
    storage_free(names);
    return done;
}

stepscope_status call_tree_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    name_tree tree = {0};
    bool done = true;
    FOR_EACH_HOST(view, input)
    {
        done = done && add_host(&tree, view);
    }
    out->failed |= !done;
    name_tree_finish(&tree, "Call tree", out);
    return table_set_status(out, error);
}
