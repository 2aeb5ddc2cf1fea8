#include "history/functions.h"

#include "analysis/summary/frame_traits.h"

#include <stdlib.h>

static bool find_users_frame(const stack_log *frames, uint32_t node, frame_name *out)
{
    for (; node != NO_INDEX; node = frames->nodes.items[node].parent) {
        if (frame_name_parse(names_get(&frames->names, frames->nodes.items[node].name), out) &&
            (frame_traits_of(out, SPAN("")) & FRAME_USERS) != 0) {
            return true;
        }
    }
    return false;
}

static void add_stack(function_shares *all, const frame_name *frame, int64_t sampled_ns)
{
    size_t at = 0;
    while (at < all->count && !(span_equal(all->items[at].function, frame->function) &&
                                span_equal(all->items[at].file, frame->file))) {
        at++;
    }
    if (at < all->count || array_push(all, (function_share){frame->function, frame->file})) {
        function_share *sum = &all->items[at];
        sum->share += (double)sampled_ns;
        sum->line = sampled_ns > sum->largest_ns ? frame->line : sum->line;
        sum->largest_ns = MAX_OF(sum->largest_ns, sampled_ns);
    }
}

static int largest_first(const void *left, const void *right)
{
    double a = ((const function_share *)left)->share;
    double b = ((const function_share *)right)->share;
    return (a < b) - (a > b);
}

function_shares run_functions(const run_history *run, const run_worker *worker, run_stretch time)
{
    function_shares all = {0};
    double total_ns = 0;
    for (size_t i = 0; i < worker->stacks.count; i++) {
        const run_stack *stack = &worker->stacks.items[i];
        int64_t middle_ns = stack->time.start_ns + stretch_ns(stack->time) / 2;
        bool is_training = stack->part <= PART_COMMUNICATION || stack->part == PART_OTHER;
        frame_name frame;
        if (stack->role != THREAD_TRAINING || !is_training || middle_ns < time.start_ns ||
            middle_ns >= time.end_ns) {
            continue;
        }
        total_ns += (double)stack->sampled_ns;
        if (find_users_frame(&run->frames, (uint32_t)stack->frame, &frame)) {
            add_stack(&all, &frame, stack->sampled_ns);
        }
    }
    for (size_t i = 0; i < all.count; i++) {
        all.items[i].share /= MAX_OF(total_ns, 1);
    }
    if (all.count > 1) {
        qsort(all.items, all.count, sizeof *all.items, largest_first);
    }
    return all;
}
