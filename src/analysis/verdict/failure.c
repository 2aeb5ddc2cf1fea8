#include "analysis/verdict/failure.h"

#include "analysis/verdict/hang_signs.h"
#include "analysis/verdict/stuck_step.h"
#include "analysis/verdict/whereabouts.h"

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
                      step_is_unfinished(last) ? "%.100s was in step %lld. "
                                               : "%.100s had finished step %lld. ",
                      view->name, (long long)last->number);
    }
    describe_open_scopes(found, "Still open: ", view->summary);
    finding_write(found->evidence, "%s", view->summary->open_scopes.count > 0 ? ". " : "");
}

static void say_last_collective(verdict_search *search, finding *found, const host_view *view)
{
    const host_summary *summary = view->summary;
    if (summary->collectives.count > 0) {
        buffer text = {0};
        write_call(&text,
                   (host_call){view, &summary->collectives.items[summary->collectives.count - 1]},
                   true);
        finding_write(found->evidence, "Its last collective was %s. ", buffer_text(&text));
        search->failed |= text.failed;
        buffer_release(&text);
    }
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
        say_last_collective(search, found, view);
    }
    end_evidence(found, trigger);
}

/* A host that is missing could be the one at fault. */
static bool has_every_host(const tool_input *input)
{
    const profile *capture = input->capture;
    return !capture->is_partial &&
           input->hosts.count == MAX_OF(capture->worker_count, capture->hosts.count);
}

/* `meaning` is set if it was not the collectives that told. */
static const host_view *hung_host(const tool_input *input, const holdup *held, const char **meaning)
{
    if (!has_every_host(input)) {
        return NULL;
    }
    if (held->kind == HOLDUP_NONE) {
        return host_by_signs(input, meaning);
    }
    for (size_t i = 0; i < input->hosts.count; i++) {
        if (held->is_suspect[i] && held->suspect_count == 1 && held->kind != HOLDUP_DISPUTED) {
            return &input->hosts.items[i];
        }
    }
    return NULL;
}

bool hang_test(verdict_search *search, finding *found)
{
    if (!failed_by(search, "hang") && (failed_by(search, "crash") || standstill_ps(search) == 0)) {
        return false;
    }
    const char *meaning = NULL;
    holdup held = holdup_find(search->input);
    const host_view *view = hung_host(search->input, &held, &meaning);
    found->host_name = view == NULL ? NULL : view->name;
    search->failed |= held.failed;
    holdup_release(&held);
    return true;
}

static void write_holdup(buffer *out, const tool_input *input, const holdup *held)
{
    bool is_one = held->suspect_count == 1;
    if (held->kind == HOLDUP_DISPUTED) {
        buffer_printf(out, "%.100s", held->actual.view->name);
    } else {
        write_hosts(out, input, held->is_suspect);
    }
    if (held->kind == HOLDUP_ABSENT || held->actual.call == NULL) {
        buffer_printf(out, is_one ? " did not arrive at " : " did not arrive, the first at ");
        write_call(out, held->expected, false);
        buffer_printf(out, ".");
        return;
    }
    buffer_printf(out, is_one || held->kind == HOLDUP_DISPUTED ? " called "
                                                               : " called others, the first ");
    write_call(out, held->actual, true);
    if (held->kind == HOLDUP_DISPUTED) {
        buffer_printf(out, " and %.100s ", held->expected.view->name);
    } else {
        buffer_printf(out, " where the majority called ");
    }
    write_call(out, held->expected, true);
    buffer_printf(out, held->kind == HOLDUP_DISPUTED ? ", and neither has a majority." : ".");
}

static void say_who(verdict_search *search, finding *found)
{
    const tool_input *input = search->input;
    const char *meaning = NULL;
    holdup held = holdup_find(input);
    const host_view *view = hung_host(input, &held, &meaning);
    buffer text = {0};
    if (held.kind != HOLDUP_NONE) {
        write_holdup(&text, input, &held);
        finding_write(found->summary, " %s", buffer_text(&text));
    } else if (view != NULL && meaning != NULL) {
        finding_write(found->summary, " %.100s %s.", view->name, meaning);
    }
    if (view == NULL) {
        finding_write(found->summary, " The capture does not show which host is at fault%s.",
                      has_every_host(input) ? "" : ", since part of the job is missing from it");
    }
    search->failed |= held.failed || text.failed;
    buffer_release(&text);
    holdup_release(&held);
}

static void place_hang(finding *found, const tool_input *input, const host_view *view)
{
    const capture_trigger *trigger = &input->capture->trigger;
    const stack_frame *frame = last_users_frame(view->summary);
    if (frame != NULL) {
        finding_place(found, function_plain_name(summary_name(view->summary, frame->function)),
                      summary_name(view->summary, frame->file), frame->line);
    } else if (view == host_named(input, trigger->worker)) {
        /* The trigger's line is on the worker that noticed. */
        finding_place(found, span_of(trigger->where.function), span_of(trigger->where.file),
                      trigger->where.line);
    }
}

void hang_evidence(verdict_search *search, finding *found)
{
    const tool_input *input = search->input;
    const capture_trigger *trigger = &input->capture->trigger;
    if (failed_by(search, "hang")) {
        say_reason(found, "The job hangs", trigger->reason);
    } else {
        finding_write(found->summary,
                      "The job hangs: it stood still for the capture's last %.1f s.",
                      standstill_ps(search) / (double)PS_PER_SECOND);
    }
    say_who(search, found);
    search->failed |= !describe_whereabouts(found, input);
    const host_view *view = host_named(input, found->host_name);
    if (view != NULL) {
        place_hang(found, input, view);
    }
    view = view != NULL ? view : longest_cut_step(input).view;
    view = view != NULL ? view : host_named(input, trigger->worker);
    if (view != NULL) {
        say_how_far_it_came(found, view);
    }
    end_evidence(found, trigger);
}
