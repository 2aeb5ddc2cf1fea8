#include "sampler/stack_log.h"

#include <stdlib.h>

uint32_t stack_log_node(stack_log *self, uint32_t parent, span name)
{
    stack_node node = {parent, names_add(&self->names, name)};
    uint64_t key = id_pair(parent, node.name);
    uint32_t index = id_map_get(&self->node_by_parent_and_name, key);
    if (index == NO_INDEX) {
        index = (uint32_t)self->nodes.count;
        self->failed |= self->names.failed || !array_push(&self->nodes, node) ||
                        !id_map_put(&self->node_by_parent_and_name, key, index);
    }
    return self->failed ? NO_INDEX : index;
}

void stack_log_add(stack_log *self, stack_sample sample)
{
    self->failed = self->failed || !array_push(&self->samples, sample);
}

size_t stack_log_list_nodes(const stack_log *self, uint32_t node, uint32_t out[WALK_MAX_DEPTH])
{
    size_t depth = 0;
    for (uint32_t at = node; at != NO_INDEX && depth < WALK_MAX_DEPTH;
         at = self->nodes.items[at].parent) {
        depth++;
    }
    for (size_t i = depth; i-- > 0; node = self->nodes.items[node].parent) {
        out[i] = node;
    }
    return depth;
}

/* `copies` has each node's index in `self`, or NO_INDEX while it has none. */
static uint32_t copy_node(stack_log *self, const stack_log *other, uint32_t node, uint32_t *copies)
{
    uint32_t missing[WALK_MAX_DEPTH];
    size_t count = 0;
    for (; node != NO_INDEX && copies[node] == NO_INDEX && count < WALK_MAX_DEPTH;
         node = other->nodes.items[node].parent) {
        missing[count++] = node;
    }
    uint32_t copy = node == NO_INDEX ? NO_INDEX : copies[node];
    while (count-- > 0) {
        span name = names_get(&other->names, other->nodes.items[missing[count]].name);
        copy = copies[missing[count]] = stack_log_node(self, copy, name);
    }
    return copy;
}

void stack_log_append(stack_log *self, const stack_log *other, size_t first, uint64_t from_ticks)
{
    if (first >= other->samples.count) {
        return;
    }
    uint32_t *copies = malloc(other->nodes.count * sizeof *copies);
    if (copies == NULL) {
        self->failed = true;
        return;
    }
    memset(copies, 0xff, other->nodes.count * sizeof *copies);
    for (size_t i = first; i < other->samples.count && !self->failed; i++) {
        stack_sample sample = other->samples.items[i];
        if (sample.ticks >= from_ticks) {
            sample.node = copy_node(self, other, sample.node, copies);
            stack_log_add(self, sample);
        }
    }
    free(copies);
}

size_t stack_log_bytes(const stack_log *self)
{
    /* A map is at least a quarter full. */
    return self->samples.count * sizeof(stack_sample) + self->names.bytes.count +
           (self->nodes.count + self->names.ends.count) *
               (sizeof(stack_node) + 4 * sizeof(id_slot));
}

void stack_log_release(stack_log *self)
{
    names_release(&self->names);
    free(self->nodes.items);
    id_map_release(&self->node_by_parent_and_name);
    free(self->samples.items);
    *self = (stack_log){0};
}
