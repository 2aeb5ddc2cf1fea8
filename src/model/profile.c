#include "model/profile.h"

#include <stdlib.h>

static void host_free(host_trace *trace)
{
    if (trace != NULL) {
        host_release(trace);
        free(trace);
    }
}

void ready_result_free(ready_result *ready)
{
    if (ready != NULL) {
        table_set_release(&ready->tables);
        host_free(ready->programs);
        free(ready->host_name);
        free(ready);
    }
}

void profile_host_release(profile_host *one)
{
    free(one->name);
    host_summary_release(&one->summary);
    host_free(one->trace);
    *one = (profile_host){0};
}

void capture_trigger_release(capture_trigger *trigger)
{
    free(trigger->kind);
    free(trigger->reason);
    free(trigger->worker);
    free(trigger->where.function);
    free(trigger->where.file);
    free(trigger->stack_files);
    *trigger = (capture_trigger){0};
}

void profile_release(profile *capture)
{
    for (size_t i = 0; i < capture->hosts.count; i++) {
        profile_host_release(&capture->hosts.items[i]);
    }
    for (size_t i = 0; i < capture->ready.count; i++) {
        ready_result_free(capture->ready.items[i]);
    }
    capture_trigger_release(&capture->trigger);
    void *owned[] = {capture->path,        capture->run,         capture->name,
                     capture->hosts.items, capture->ready.items, capture->warnings.items};
    for (size_t i = 0; i < ARRAY_COUNT(owned); i++) {
        free(owned[i]);
    }
    names_release(&capture->texts);
    *capture = (profile){0};
}

const char *profile_failure(const profile *capture)
{
    span kind = span_of(capture->trigger.kind);
    return span_is(kind, "death") ? "crash" : span_is(kind, "hang") ? "hang" : NULL;
}

stepscope_status profile_check_files(const profile *capture, stepscope_error *error)
{
    for (size_t i = 0; i < capture->hosts.count; i++) {
        if (capture->hosts.items[i].trace != NULL) {
            TRY(host_check_files(capture->hosts.items[i].trace, error));
        }
    }
    return STEPSCOPE_OK;
}

void profile_warn(profile *capture, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    name_id warning = names_vformat(&capture->texts, format, arguments);
    va_end(arguments);
    capture->failed |= !array_push(&capture->warnings, warning);
}

static int compare_hosts(const void *left, const void *right)
{
    return strverscmp(((const profile_host *)left)->name, ((const profile_host *)right)->name);
}

/* Workers leave a step together. Hosts that share none are made to begin together. */
static int64_t shift_by_steps(const host_summary *first, const host_summary *other)
{
    uint32_t first_series = host_summary_main_series(first);
    uint32_t other_series = host_summary_main_series(other);
    for (size_t i = 0, j = 0; i < first->steps.count && j < other->steps.count;) {
        const step *a = &first->steps.items[i];
        const step *b = &other->steps.items[j];
        bool skips_other = b->series != other_series || b->cut != 0;
        if (a->series != first_series || a->cut != 0 || (!skips_other && a->number < b->number)) {
            i++;
        } else if (skips_other || b->number < a->number) {
            j++;
        } else {
            return a->start_ps + a->duration_ps - b->start_ps - b->duration_ps;
        }
    }
    return first->facts.begin_ps - other->facts.begin_ps;
}

static __int128 shift_by_clock(const profile_host *first, const profile_host *other)
{
    return ((__int128)other->summary.facts.origin_unix_ns - other->clock_offset_ns -
            first->summary.facts.origin_unix_ns + first->clock_offset_ns) *
           PS_PER_NS;
}

static bool is_empty(const profile_host *one)
{
    return (one->summary.content & (HAS_EVENTS | HAS_COUNTERS)) == 0;
}

void profile_start_axis_at_zero(profile *capture)
{
    profile_host *hosts = capture->hosts.items;
    int64_t begin_ps = INT64_MAX;
    for (size_t i = 0; i < capture->hosts.count; i++) {
        if (!is_empty(&hosts[i])) {
            begin_ps = MIN_OF(begin_ps, hosts[i].summary.facts.begin_ps + hosts[i].shift_ps);
        }
    }
    capture->span_ps = 0;
    for (size_t i = 0; i < capture->hosts.count; i++) {
        if (!is_empty(&hosts[i])) {
            hosts[i].shift_ps -= begin_ps;
            capture->span_ps =
                MAX_OF(capture->span_ps, hosts[i].summary.facts.end_ps + hosts[i].shift_ps);
        }
    }
}

static void align_hosts(profile *capture)
{
    profile_host *hosts = capture->hosts.items;
    const profile_host *first = NULL;
    capture->clocks_agree = true;
    for (size_t i = 0; i < capture->hosts.count; i++) {
        if (!is_empty(&hosts[i])) {
            first = first == NULL ? &hosts[i] : first;
            __int128 shift_ps = shift_by_clock(first, &hosts[i]);
            capture->clocks_agree &= hosts[i].summary.facts.origin_unix_ns != 0 &&
                                     shift_ps > -TIME_LIMIT_PS && shift_ps < TIME_LIMIT_PS;
        }
    }
    for (size_t i = 0; i < capture->hosts.count && first != NULL; i++) {
        if (!is_empty(&hosts[i])) {
            int64_t shift_ps = capture->clocks_agree
                                   ? (int64_t)shift_by_clock(first, &hosts[i])
                                   : shift_by_steps(&first->summary, &hosts[i].summary);
            hosts[i].shift_ps = MAX_OF(-TIME_LIMIT_PS, MIN_OF(shift_ps, TIME_LIMIT_PS));
        }
    }
    profile_start_axis_at_zero(capture);
}

stepscope_status profile_finish(profile *capture, stepscope_error *error)
{
    if (capture->hosts.count > 1) {
        qsort(capture->hosts.items, capture->hosts.count, sizeof(profile_host), compare_hosts);
    }
    for (size_t i = 0; i < capture->hosts.count; i++) {
        const host_summary *summary = &capture->hosts.items[i].summary;
        capture->is_partial |= summary->facts.is_partial;
        for (size_t j = 0; j < summary->warnings.count; j++) {
            profile_warn(capture, "%s", summary_name(summary, summary->warnings.items[j]).data);
        }
    }
    align_hosts(capture);
    return capture->failed || capture->texts.failed ? error_no_memory(error) : STEPSCOPE_OK;
}
