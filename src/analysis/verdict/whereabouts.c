#include "analysis/verdict/whereabouts.h"

#include <stdlib.h>

enum { SHORTEST_RANGE = 5, HOSTS_ROOM = 100, GROUPS_ROOM = 450 };

const stack_frame *last_users_frame(const host_summary *summary)
{
    uint32_t frame = summary->last_stack.unchanged_ps == 0
                         ? NO_INDEX
                         : stack_users_frame(summary->frames.items, summary->last_stack.frame);
    return frame == NO_INDEX ? NULL : &summary->frames.items[frame];
}

void write_call(buffer *out, host_call which, bool with_bytes)
{
    const collective_call *call = which.call;
    buffer_printf(out, "%s %lld", collective_kind_name(call->kind), (long long)call->number);
    if (with_bytes && call->bytes >= 0) {
        buffer_printf(out, " of %lld bytes", (long long)call->bytes);
    }
    if (call->peer >= 0) {
        buffer_printf(out, " %s rank %d", call->kind == COLLECTIVE_SEND ? "to" : "from",
                      call->peer);
    }
    span group = summary_name(which.view->summary, call->group);
    span ranks = summary_name(which.view->summary, call->ranks);
    if (!span_is(group, "0") || ranks.size > 0) {
        buffer_printf(out, " in group %.*s", NAME_PRINT(group));
    }
    if (ranks.size > 0) {
        buffer_printf(out, " (ranks %.*s)", NAME_PRINT(ranks));
    }
}

/* How many chosen hosts from `first` on have successive ranks. */
static size_t range_length(const tool_input *input, const bool *is_chosen, size_t first)
{
    int64_t rank = rank_of_host(&input->hosts.items[first]);
    size_t length = 1;
    while (rank >= 0 && first + length < input->hosts.count && is_chosen[first + length] &&
           rank_of_host(&input->hosts.items[first + length]) - (int64_t)length == rank) {
        length++;
    }
    return length;
}

void write_hosts(buffer *out, const tool_input *input, const bool *is_chosen)
{
    size_t start = out->size;
    size_t left_out = 0;
    bool follows_rank = false;
    for (size_t i = 0; i < input->hosts.count; i++) {
        const host_view *view = &input->hosts.items[i];
        if (!is_chosen[i] || out->size - start > HOSTS_ROOM) {
            left_out += is_chosen[i];
            continue;
        }
        int64_t rank = rank_of_host(view);
        if (follows_rank && rank >= 0) {
            buffer_printf(out, ", %lld", (long long)rank);
        } else {
            buffer_printf(out, "%s%.100s", out->size > start ? ", " : "", view->name);
        }
        follows_rank = rank >= 0;
        size_t length = range_length(input, is_chosen, i);
        if (length >= SHORTEST_RANGE) {
            i += length - 1;
            buffer_printf(out, "-%lld", (long long)rank_of_host(&input->hosts.items[i]));
        }
    }
    if (left_out > 0) {
        buffer_printf(out, " and %zu more", left_out);
    }
}

/* Empty if nothing is known. */
static void write_place(buffer *out, const host_view *view)
{
    const host_summary *summary = view->summary;
    const collective_call *call = open_collective(summary);
    const stack_frame *frame = last_users_frame(summary);
    if (call != NULL) {
        write_call(out, (host_call){view, call}, false);
    } else if (frame != NULL) {
        buffer_printf(out, "%.*s", NAME_PRINT(summary_name(summary, frame->function)));
    } else if (summary->collectives.count > 0) {
        buffer_printf(out, "after ");
        write_call(out,
                   (host_call){view, &summary->collectives.items[summary->collectives.count - 1]},
                   false);
    }
    if (frame != NULL) {
        span file = span_after_last(summary_name(summary, frame->file), '/');
        buffer_printf(out, " at %.*s:%u", NAME_PRINT(file), frame->line);
    }
}

typedef struct grouping {
    name_table places;
    name_id *place_of; /* For each host; 0 if nothing is known. */
    size_t *sizes;     /* For each place. */
    bool *is_chosen;
} grouping;

static void write_groups(buffer *out, const tool_input *input, grouping *work)
{
    size_t untold = 0;
    for (size_t i = 0; i < input->hosts.count; i++) {
        work->sizes[work->place_of[i]]++;
        untold += work->place_of[i] != 0;
    }
    while (untold > 0 && out->size < GROUPS_ROOM) {
        name_id largest = 1;
        for (name_id place = 1; place < names_count(&work->places); place++) {
            largest = work->sizes[place] > work->sizes[largest] ? place : largest;
        }
        for (size_t i = 0; i < input->hosts.count; i++) {
            work->is_chosen[i] = work->place_of[i] == largest;
        }
        write_hosts(out, input, work->is_chosen);
        buffer_printf(out, ": %s. ", names_text(&work->places, largest));
        untold -= work->sizes[largest];
        work->sizes[largest] = 0;
    }
    if (untold > 0) {
        buffer_printf(out, "%zu more are elsewhere. ", untold);
    }
}

bool describe_whereabouts(finding *found, const tool_input *input)
{
    size_t count = input->hosts.count + 1;
    grouping work = {.place_of = calloc(count, sizeof(name_id)),
                     .sizes = calloc(count, sizeof(size_t)),
                     .is_chosen = calloc(count, sizeof(bool))};
    buffer text = {0};
    bool done = work.place_of != NULL && work.sizes != NULL && work.is_chosen != NULL;
    for (size_t i = 0; done && i < input->hosts.count; i++) {
        write_place(&text, &input->hosts.items[i]);
        work.place_of[i] = names_add(&work.places, buffer_span(&text));
        text.size = 0;
    }
    if (done) {
        write_groups(&text, input, &work);
        finding_write(found->evidence, "%.*s", SPAN_PRINT(buffer_span(&text)));
    }
    done = done && !text.failed && !work.places.failed;
    buffer_release(&text);
    names_release(&work.places);
    free(work.place_of);
    free(work.sizes);
    free(work.is_chosen);
    return done;
}
