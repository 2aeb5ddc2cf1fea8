#include "analysis/tools/stack_flame.h"

#include "analysis/tools/name_tree.h"

#include <stdlib.h>

enum { MAX_DEPTH = 1024 };

static const char *const ROOTS[THREAD_ROLE_COUNT] = {"training thread", "other threads",
                                                     "child processes"};

static bool add_stack(name_tree *tree, const host_summary *summary, const name_id *names,
                      const stack_total *samples)
{
    name_id path[MAX_DEPTH + 1];
    size_t depth = 0;
    for (uint32_t at = samples->frame; at != NO_INDEX && depth < MAX_DEPTH;
         at = summary->frames.items[at].parent) {
        path[depth++] = names[at];
    }
    path[depth++] = names_add(&tree->names, span_of(ROOTS[samples->role]));
    for (uint32_t node = NO_INDEX; depth-- > 0;) {
        if ((node = name_tree_node(tree, node, path[depth])) == NO_INDEX) {
            return false;
        }
        time_total *time = &tree->nodes.items[node].time;
        time->count += samples->count;
        time->total_ps += samples->time_ps;
        time->self_ps += depth == 0 ? samples->time_ps : 0;
    }
    return true;
}

static bool add_host(name_tree *tree, const host_summary *summary)
{
    name_id *names = calloc(summary->frames.count + 1, sizeof *names);
    bool done = names != NULL;
    for (size_t i = 0; i < summary->frames.count && done; i++) {
        const stack_frame *frame = &summary->frames.items[i];
        names[i] =
            names_format(&tree->names, "%s (%s)", summary_name(summary, frame->function).data,
                         span_after_last(summary_name(summary, frame->file), '/').data);
    }
    for (size_t i = 0; i < summary->stacks.count && done; i++) {
        done = add_stack(tree, summary, names, &summary->stacks.items[i]);
    }
    free(names);
    return done;
}

void add_stack_flame(const tool_input *input, table_set *out)
{
    name_tree tree = {0};
    FOR_EACH_HOST(view, input)
    {
        out->failed = out->failed || !add_host(&tree, view->summary);
    }
    name_tree_finish(&tree, "Stacks", out);
}
