#include "analysis/tools/name_tree.h"

#include "model/order.h"

uint32_t name_tree_node(name_tree *tree, uint32_t parent, name_id name)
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

static bool is_shorter(const void *context, uint32_t left, uint32_t right)
{
    const tree_node *nodes = context;
    return nodes[left].time.total_ps < nodes[right].time.total_ps;
}

static bool add_rows(name_tree *tree, table *rows)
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

void name_tree_finish(name_tree *tree, const char *title, table_set *out)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"depth", UNIT_ID},
                                           {"count", UNIT_COUNT},
                                           {"total_us", UNIT_US},
                                           {"self_us", UNIT_US},
                                           {"parent_percent", UNIT_PERCENT},
                                           {NULL}};
    out->failed |=
        tree->names.failed || !add_rows(tree, table_set_add(out, "tree", title, COLUMNS));
    names_release(&tree->names);
    column_release(&tree->nodes);
    id_map_release(&tree->by_parent_and_name);
}
