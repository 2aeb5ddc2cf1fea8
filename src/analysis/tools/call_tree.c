/* Events merged by their chain of parents, over all threads and hosts. */
#include "analysis/summary/totals.h"
#include "analysis/tools/tools.h"
#include "model/order.h"

typedef struct tree_node {
    time_total time;
    name_id name;
    uint32_t parent; /* NO_INDEX for a root. */
    uint32_t depth;
    uint32_t first_child;
    uint32_t next_sibling;
} tree_node;

typedef struct call_tree {
    name_table names;
    ARRAY_OF(tree_node) nodes;
    id_map by_parent_and_name;
} call_tree;

static uint32_t node_of(call_tree *tree, uint32_t parent, name_id name)
{
    uint32_t index = id_map_get(&tree->by_parent_and_name, id_pair(parent, name));
    if (index != NO_INDEX) {
        return index;
    }
    index = (uint32_t)tree->nodes.count;
    uint32_t depth = parent < tree->nodes.count ? tree->nodes.items[parent].depth + 1 : 0;
    bool added =
        column_push(&tree->nodes, (tree_node){{0}, name, parent, depth, NO_INDEX, NO_INDEX}) &&
        id_map_put(&tree->by_parent_and_name, id_pair(parent, name), index);
    return added ? index : NO_INDEX;
}

static bool add_track(call_tree *tree, const host_view *view, const track *line,
                      const name_id *names)
{
    int64_t *self_ps = track_self_times(line);
    uint32_t *nodes = storage_resize(NULL, 0, line->count * sizeof *nodes);
    bool done = self_ps != NULL && nodes != NULL;
    for (uint32_t i = 0; i < line->count && done; i++) {
        nodes[i] = line->parent[i] == NO_INDEX ? NO_INDEX : nodes[line->parent[i]];
        if (window_has(view->window, view->trace, line, i) &&
            event_role_of(view->trace, line, i) != ROLE_BOOKKEEPING) {
            nodes[i] = node_of(tree, nodes[i], names[line->kind[i]]);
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

static bool add_host(call_tree *tree, const host_view *view)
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

static bool is_shorter(const void *context, uint32_t left, uint32_t right)
{
    const tree_node *nodes = context;
    return nodes[left].time.total_ps < nodes[right].time.total_ps;
}

static bool add_rows(call_tree *tree, table *rows)
{
    tree_node *nodes = tree->nodes.items;
    uint32_t *order = order_by(tree->nodes.count, is_shorter, nodes);
    if (order == NULL) {
        return false;
    }
    uint32_t at = NO_INDEX;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        tree_node *node = &nodes[order[i]];
        uint32_t *first = node->parent == NO_INDEX ? &at : &nodes[node->parent].first_child;
        node->next_sibling = *first;
        *first = order[i];
    }
    storage_free(order);
    while (at != NO_INDEX) {
        const tree_node *node = &nodes[at];
        table_add(rows, CELL_SPAN(names_get(&tree->names, node->name)), CELL(node->depth),
                  CELL(node->time.count), CELL_US(node->time.total_ps), CELL_US(node->time.self_ps),
                  CELL_PERCENT(node->time.total_ps,
                               node->parent == NO_INDEX ? 0 : nodes[node->parent].time.total_ps));
        while (node->first_child == NO_INDEX && at != NO_INDEX &&
               nodes[at].next_sibling == NO_INDEX) {
            at = nodes[at].parent;
        }
        at = node->first_child != NO_INDEX ? node->first_child
             : at == NO_INDEX              ? at
                                           : nodes[at].next_sibling;
    }
    return true;
}

stepscope_status call_tree_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"depth", UNIT_ID},
                                           {"count", UNIT_COUNT},
                                           {"total_us", UNIT_US},
                                           {"self_us", UNIT_US},
                                           {"parent_percent", UNIT_PERCENT},
                                           {NULL}};
    call_tree tree = {0};
    bool done = true;
    FOR_EACH_HOST(view, input)
    {
        done = done && add_host(&tree, view);
    }
    out->failed |= !done || tree.names.failed ||
                   !add_rows(&tree, table_set_add(out, "tree", "Call tree", COLUMNS));
    names_release(&tree.names);
    column_release(&tree.nodes);
    id_map_release(&tree.by_parent_and_name);
    return table_set_status(out, error);
}
