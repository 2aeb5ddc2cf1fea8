#include "model/zoom/zoom_row.h"

#include "model/order.h"

enum { LEAF_ITEMS = 16, NODE_CHILDREN = 4, MAX_LEVELS = 16 };

typedef struct tree_shape {
    size_t first[MAX_LEVELS + 1]; /* Where each level starts; the last entry in use is the total. */
    size_t levels;
} tree_shape;

typedef struct row_walk {
    const zoom_row *row;
    tree_shape shape;
    zoom_window window;
    zoom_box open;
    zoom_visitor *visit;
    void *context;
} row_walk;

/* A row that fits one leaf has no tree. */
static tree_shape shape_of(size_t item_count)
{
    tree_shape shape = {0};
    for (size_t width = (item_count + LEAF_ITEMS - 1) / LEAF_ITEMS; width > 1;
         width = (width + NODE_CHILDREN - 1) / NODE_CHILDREN) {
        shape.first[shape.levels + 1] = shape.first[shape.levels] + width;
        shape.levels++;
    }
    return shape;
}

size_t zoom_row_node_count(uint32_t item_count)
{
    tree_shape shape = shape_of(item_count);
    return shape.first[shape.levels];
}

static inline zoom_box item_box(const zoom_row *row, size_t position)
{
    if (row->samples != NULL) {
        counter_sample at = row->samples[position];
        return (zoom_box){at.time_ps, at.time_ps, at.value, at.value, at.value, 1, position};
    }
    uint32_t index = row->events[position];
    double duration = (double)row->line->duration_ps[index];
    return (zoom_box){row->line->start_ps[index],
                      event_end_ps(row->line, index),
                      duration,
                      duration,
                      duration,
                      1,
                      index};
}

void zoom_row_fill_nodes(const zoom_row *row)
{
    tree_shape shape = shape_of(row->count);
    if (shape.levels == 0) {
        return;
    }
    memset(row->nodes, 0, shape.first[shape.levels] * sizeof *row->nodes);
    for (size_t i = 0; i < row->count; i++) {
        zoom_box item = item_box(row, i);
        zoom_box_absorb(&row->nodes[i / LEAF_ITEMS], &item);
    }
    for (size_t level = 1; level < shape.levels; level++) {
        size_t below = shape.first[level - 1];
        for (size_t i = 0; below + i < shape.first[level]; i++) {
            zoom_box_absorb(&row->nodes[shape.first[level] + i / NODE_CHILDREN],
                            &row->nodes[below + i]);
        }
    }
}

static bool starts_earlier(const void *items, size_t position, const void *key)
{
    const zoom_row *row = items;
    return row->line->start_ps[row->events[position]] < *(const int64_t *)key;
}

size_t zoom_row_first_from(const zoom_row *row, int64_t time_ps)
{
    return lower_bound(row, row->count, &time_ps, starts_earlier);
}

static inline bool touches(const zoom_box *box, zoom_window window)
{
    return box->end_ps >= window.begin_ps && box->begin_ps <= window.end_ps;
}

static inline void absorb(row_walk *walk, const zoom_box *box)
{
    if (walk->open.count > 0 && box->end_ps - walk->open.begin_ps > walk->window.grain_ps) {
        walk->visit(walk->context, &walk->open);
        walk->open.count = 0;
    }
    zoom_box_absorb(&walk->open, box);
}

/* Takes the children of node `parent` of `level`, where the children of level 0 are items. */
static void descend(row_walk *walk, size_t level, size_t parent)
{
    const zoom_row *row = walk->row;
    if (level == 0) {
        for (size_t i = parent * LEAF_ITEMS; i < MIN_OF((parent + 1) * LEAF_ITEMS, row->count);
             i++) {
            zoom_box item = item_box(row, i);
            if (touches(&item, walk->window)) {
                absorb(walk, &item);
            }
        }
        return;
    }
    size_t first = walk->shape.first[level - 1];
    size_t end = MIN_OF((parent + 1) * NODE_CHILDREN, walk->shape.first[level] - first);
    for (size_t i = parent * NODE_CHILDREN; i < end; i++) {
        const zoom_box *node = &row->nodes[first + i];
        if (!touches(node, walk->window)) {
            continue;
        }
        if (node->end_ps - node->begin_ps <= walk->window.grain_ps) {
            absorb(walk, node);
        } else {
            descend(walk, level - 1, i);
        }
    }
}

void zoom_row_query(const zoom_row *row, zoom_window window, zoom_visitor *visit, void *context)
{
    row_walk walk = {row, shape_of(row->count), window, {0}, visit, context};
    descend(&walk, walk.shape.levels, 0);
    if (walk.open.count > 0) {
        visit(context, &walk.open);
    }
}
