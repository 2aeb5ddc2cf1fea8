#include "analysis/verdict/failure.h"

#include "analysis/verdict/stuck_step.h"

#include <string.h>

static bool failed_by(const verdict_search *search, const char *cause)
{
    return span_is(span_of(profile_failure(search->input->capture)), cause);
}

static const host_view *host_named(const tool_input *input, const char *name)
{
    FOR_EACH_HOST(view, input)
    {
        if (name != NULL && strcmp(view->name, name) == 0) {
            return view;
        }
    }
    return NULL;
}

/* The step of the main series that began last, or NULL. */
static const step *latest_step(const host_summary *summary)
{
    uint32_t series = host_summary_main_series(summary);
    for (size_t i = summary->steps.count; i-- > 0;) {
        if (series == NO_INDEX || summary->steps.items[i].series == series) {
            return &summary->steps.items[i];
        }
    }
    return NULL;
}

static bool is_unfinished(const step *one)
{
    return one != NULL && (one->cut & STEP_UNFINISHED) != 0;
}

static void say_reason(finding *found, const char *lead, const char *reason)
{
    finding_write(found->summary, "%s%s%.700s%s", lead, reason[0] == '\0' ? "" : ": ", reason,
                  span_ends_with(span_of(reason), ".") ? "" : ".");
}

static void say_how_far_it_came(finding *found, const host_view *view)
{
    const step *last = latest_step(view->summary);
    if (last != NULL) {
        finding_write(found->evidence,
                      is_unfinished(last) ? "%.100s was in step %lld. "
                                          : "%.100s had finished step %lld. ",
                      view->name, (long long)last->number);
    }
    describe_open_scopes(found, "Still open: ", view->summary);
    finding_write(found->evidence, "%s", view->summary->open_scopes.count > 0 ? ". " : "");
}

static void end_evidence(finding *found, const capture_trigger *trigger)
{
    if (trigger->stack_files != NULL) {
        finding_write(found->evidence, "Each thread's stack is in %s.", trigger->stack_files);
    }
    size_t size = strlen(found->evidence);
    if (size > 0 && found->evidence[size - 1] == ' ') {
        found->evidence[size - 1] = '\0';
    }
}

bool crash_test(verdict_search *search, finding *found)
{
    const char *worker = search->input->capture->trigger.worker;
    found->host_name = span_of(worker).size > 0 ? worker : NULL;
    return failed_by(search, "crash");
}

void crash_evidence(verdict_search *search, finding *found)
{
    const capture_trigger *trigger = &search->input->capture->trigger;
    const host_view *view = host_named(search->input, found->host_name);
    say_reason(found, "The job crashed", trigger->reason);
    finding_place(found, span_of(trigger->where.function), span_of(trigger->where.file),
                  trigger->where.line);
    if (view != NULL) {
        say_how_far_it_came(found, view);
    }
    end_evidence(found, trigger);
}

static bool has_open(const host_summary *summary, step_part part)
{
    for (size_t i = 0; i < summary->totals.count; i++) {
        const name_total *total = &summary->totals.items[i];
        for (size_t j = 0; total->part == part && !total->is_step && j < summary->open_scopes.count;
             j++) {
            if (summary->open_scopes.items[j].name == total->name) {
                return true;
            }
        }
    }
    return false;
}

/* The one host that has, or lacks, an open scope of that part, if all the others differ. */
static const host_view *only_host(const tool_input *input, step_part part, bool is_open)
{
    const host_view *found = NULL;
    size_t count = 0;
    FOR_EACH_HOST(view, input)
    {
        if (has_open(view->summary, part) == is_open) {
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
        if (is_unfinished(last) && last->number == furthest) {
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
};

/* A host that is missing could be the one at fault, so then none is named. Nor is one where two
 * signs disagree, or one that is itself in a collective. */
static const host_view *hung_host(const tool_input *input, const char **meaning)
{
    const profile *capture = input->capture;
    if (capture->is_partial ||
        input->hosts.count != MAX_OF(capture->worker_count, capture->hosts.count)) {
        return NULL;
    }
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
    bool is_cleared = suspect != NULL && (has_open(suspect->summary, PART_COMMUNICATION) ||
                                          has_left_others_behind(input, suspect));
    return is_cleared ? NULL : suspect;
}

bool hang_test(verdict_search *search, finding *found)
{
    if (!failed_by(search, "hang")) {
        return false;
    }
    const char *meaning = NULL;
    const host_view *view = hung_host(search->input, &meaning);
    found->host_name = view == NULL ? NULL : view->name;
    return true;
}

void hang_evidence(verdict_search *search, finding *found)
{
    const tool_input *input = search->input;
    const capture_trigger *trigger = &input->capture->trigger;
    const char *meaning = NULL;
    const host_view *view = hung_host(input, &meaning);
    say_reason(found, "The job hangs", trigger->reason);
    if (view != NULL && meaning != NULL) {
        finding_write(found->summary, " %.100s %s.", view->name, meaning);
    } else if (view == NULL) {
        finding_write(found->summary, " The capture does not show which host is at fault.");
    }
    /* The trigger's line is on the worker that noticed, which may only be waiting. */
    if (view != NULL && view == host_named(input, trigger->worker)) {
        finding_place(found, span_of(trigger->where.function), span_of(trigger->where.file),
                      trigger->where.line);
    }
    view = view != NULL ? view : longest_cut_step(input).view;
    view = view != NULL ? view : host_named(input, trigger->worker);
    if (view != NULL) {
        say_how_far_it_came(found, view);
    }
    end_evidence(found, trigger);
}
