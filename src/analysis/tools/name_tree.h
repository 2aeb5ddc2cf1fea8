/* Times merged by their chain of names, as a table that draws as a flame graph. */
#pragma once

#include "model/summary.h"
#include "model/table.h"

typedef struct tree_node {
    time_total time;
    name_id name;
    uint32_t parent; /* NO_INDEX for a root. */
    uint32_t depth;
    uint32_t first_child;
    uint32_t next_sibling;
} tree_node;

typedef struct name_tree {
    name_table names;
    ARRAY_OF(tree_node) nodes;
    id_map by_parent_and_name;
} name_tree;

/* Adds it if need be. NO_INDEX without memory. */
uint32_t name_tree_node(name_tree *tree, uint32_t parent, name_id name);

/* Adds the table "tree", with each node before its children, and releases the tree. */
void name_tree_finish(name_tree *tree, const char *title, table_set *out);
