#include "analysis/common/tool_input.h"

#include <stdlib.h>

bool step_range_parse(const char *text, step_range *out)
{
    span last = span_of(text);
    span first = span_take_until(&last, strchr(text, ':') != NULL ? ':' : '-');
    last = first.size == strlen(text) ? first : last;
    *out = (step_range){true, INT64_MIN, INT64_MAX};
    return (first.size == 0 || text_to_int(first, &out->first)) &&
           (last.size == 0 || text_to_int(last, &out->last)) && first.size + last.size > 0 &&
           out->first <= out->last;
}

static bool is_wanted(const tool_options *options, const char *host_name)
{
    return options->host == NULL || strcmp(options->host, host_name) == 0;
}

static stepscope_status refuse_host(const profile *capture, const char *name,
                                    stepscope_error *error)
{
    buffer known = {0};
    for (size_t i = 0; i < capture->hosts.count && known.size < 600; i++) {
        buffer_list_add(&known, ", ", span_of(capture->hosts.items[i].name));
    }
    error_write(error, STEPSCOPE_BAD_ARGUMENT, "no host is called \"%s\"; the hosts are: %s", name,
                buffer_text(&known));
    buffer_release(&known);
    return STEPSCOPE_BAD_ARGUMENT;
}

static stepscope_status narrow_hosts(tool_input *input, stepscope_error *error)
{
    step_range range = input->options->steps;
    if (!array_reserve(&input->narrowed, input->hosts.count)) {
        return error_no_memory(error);
    }
    bool has_step = false;
    for (size_t i = 0; i < input->hosts.count; i++) {
        host_view *view = &input->hosts.items[i];
        if (view->trace == NULL) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "a range of steps needs the profile itself, not its summary");
        }
        host_summary *narrowed = &input->narrowed.items[input->narrowed.count++];
        TRY(host_summarize(view->trace, range, narrowed, error));
        view->window = window_of_steps(view->summary, range);
        view->summary = narrowed;
        has_step |= narrowed->steps.count > 0;
    }
    return has_step ? STEPSCOPE_OK
                    : error_set(error, STEPSCOPE_BAD_ARGUMENT,
                                "no step has a number in that range; the overview tool lists them");
}

stepscope_status tool_input_make(tool_input *input, const profile *capture,
                                 const tool_options *options, stepscope_error *error)
{
    *input = (tool_input){.capture = capture, .options = options};
    for (size_t i = 0; i < capture->hosts.count; i++) {
        const profile_host *one = &capture->hosts.items[i];
        host_view view = {one->name, &one->summary, one->trace, ALL_TIME, one->shift_ps};
        if (is_wanted(options, one->name) && !array_push(&input->hosts, view)) {
            return error_no_memory(error);
        }
    }
    bool found = input->hosts.count > 0 || options->host == NULL;
    for (size_t i = 0; i < capture->ready.count; i++) {
        found |= is_wanted(options, capture->ready.items[i]->host_name);
    }
    if (!found) {
        return refuse_host(capture, options->host, error);
    }
    return options->steps.is_set ? narrow_hosts(input, error) : STEPSCOPE_OK;
}

void tool_input_release(tool_input *input)
{
    for (size_t i = 0; i < input->narrowed.count; i++) {
        host_summary_release(&input->narrowed.items[i]);
    }
    free(input->narrowed.items);
    free(input->hosts.items);
    *input = (tool_input){0};
}

bool tool_append_ready(const char *name, const tool_input *input, table_set *out)
{
    bool found = false;
    for (size_t i = 0; i < input->capture->ready.count && !input->options->steps.is_set; i++) {
        const ready_result *ready = input->capture->ready.items[i];
        if (ready->programs == NULL && strcmp(ready->tool, name) == 0 &&
            is_wanted(input->options, ready->host_name)) {
            table_set_append(out, &ready->tables);
            found = true;
        }
    }
    return found;
}

static size_t count_whole_steps(const host_summary *summary)
{
    size_t count = 0;
    for (size_t i = 0; i < summary->steps.count; i++) {
        count += summary->steps.items[i].cut == 0;
    }
    return count;
}

void tool_note_steps_without_ops(const tool_input *input, table_set *out)
{
    FOR_EACH_HOST(view, input)
    {
        const host_summary *split = summary_for_split(view->summary);
        if (split != view->summary) {
            table_set_note(out,
                           split == view->summary->with_ops
                               ? "The framework's tracer ended early, so the split is that of the "
                                 "%zu of %zu steps that have ops."
                               : "The framework's tracer ended before any whole step, so the split "
                                 "is that of %zu of %zu steps, by their scopes alone.",
                           count_whole_steps(split), count_whole_steps(view->summary));
            return;
        }
    }
}

void tool_note_unseen_device(const tool_input *input, table_set *out)
{
    FOR_EACH_HOST(view, input)
    {
        if (ledger_may_hide_waits(summary_for_split(view->summary)->ledger.basis)) {
            table_set_note(out, "A GPU or TPU may be in use, and is not recorded. These are the "
                                "host's times, and a wait costs nothing if the device has work "
                                "queued meanwhile.");
            return;
        }
    }
}
