#include "analysis/verdict/hang_signs.h"

#include "analysis/verdict/stuck_step.h"
#include "analysis/verdict/whereabouts.h"

/* The one host that has, or lacks, an open scope of that part, if all the others differ. */
static const host_view *only_host(const tool_input *input, step_part part, bool is_open)
{
    const host_view *found = NULL;
    size_t count = 0;
    FOR_EACH_HOST(view, input)
    {
        if (has_open_scope(view->summary, part) == is_open) {
            found = view;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

/* One that steps without ever joining a collective, such as an evaluator, holds nobody up. */
static const host_view *only_host_outside_collectives(const tool_input *input)
{
    const host_view *view = only_host(input, PART_COMMUNICATION, false);
    bool stands_apart = view != NULL && host_summary_main_series(view->summary) != NO_INDEX &&
                        (view->summary->measured_parts & 1U << PART_COMMUNICATION) == 0;
    return stands_apart ? NULL : view;
}

static const host_view *only_host_waiting_for_input(const tool_input *input)
{
    return only_host(input, PART_INPUT, true);
}

/* All the others are in one and the same step, and this one is a step short of it. */
static const host_view *only_host_behind(const tool_input *input)
{
    int64_t furthest = INT64_MIN;
    FOR_EACH_HOST(view, input)
    {
        const step *last = latest_step(view->summary);
        furthest = last == NULL ? furthest : MAX_OF(furthest, last->number);
    }
    const host_view *behind = NULL;
    FOR_EACH_HOST(view, input)
    {
        const step *last = latest_step(view->summary);
        if (step_is_unfinished(last) && last->number == furthest) {
            continue;
        }
        if (behind != NULL || last == NULL || last->number == furthest ||
            last->number + 1 != furthest) {
            return NULL;
        }
        behind = view;
    }
    return behind;
}

static bool are_at_same_line(const host_summary *a, const host_summary *b)
{
    const stack_frame *ours = last_users_frame(a);
    const stack_frame *theirs = last_users_frame(b);
    return ours != NULL && theirs != NULL && ours->line == theirs->line &&
           span_equal(summary_name(a, ours->function), summary_name(b, theirs->function));
}

static const host_view *only_host_at_another_line(const tool_input *input)
{
    const host_view *views = input->hosts.items;
    if (input->hosts.count < 3) {
        return NULL;
    }
    const host_view *usual = &views[are_at_same_line(views[0].summary, views[1].summary) ? 0 : 2];
    const host_view *odd = NULL;
    FOR_EACH_HOST(view, input)
    {
        if (!are_at_same_line(usual->summary, view->summary)) {
            if (odd != NULL || last_users_frame(view->summary) == NULL) {
                return NULL;
            }
            odd = view;
        }
    }
    return odd;
}

/* Where hosts do not wait for each other, one may simply have gone on. */
static bool has_left_others_behind(const tool_input *input, const host_view *suspect)
{
    const step *own = latest_step(suspect->summary);
    FOR_EACH_HOST(view, input)
    {
        const step *last = latest_step(view->summary);
        if (own != NULL && last != NULL && (__int128)own->number - last->number > 1) {
            return true;
        }
    }
    return false;
}

static const struct hang_sign {
    const host_view *(*find)(const tool_input *input);
    const char *meaning;
} HANG_SIGNS[] = {
    {only_host_outside_collectives, "is the only host that is not in a collective"},
    {only_host_waiting_for_input, "is the only host that waits for input"},
    {only_host_behind, "never began the step that all the other hosts are in"},
    {only_host_at_another_line, "is the only host that is at another line"},
};

const host_view *host_by_signs(const tool_input *input, const char **meaning)
{
    if (input->hosts.count <= 1) {
        return input->hosts.count == 1 ? &input->hosts.items[0] : NULL;
    }
    const host_view *suspect = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(HANG_SIGNS); i++) {
        const host_view *found = HANG_SIGNS[i].find(input);
        if (found != NULL && suspect != NULL && found != suspect) {
            return NULL;
        }
        if (found != NULL && suspect == NULL) {
            suspect = found;
            *meaning = HANG_SIGNS[i].meaning;
        }
    }
    bool is_cleared = suspect != NULL && (has_open_scope(suspect->summary, PART_COMMUNICATION) ||
                                          has_left_others_behind(input, suspect));
    return is_cleared ? NULL : suspect;
}
