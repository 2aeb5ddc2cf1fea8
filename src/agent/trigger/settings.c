#include "agent/trigger/settings.h"

#include "base/clock.h"
#include "base/text.h"

enum { MAX_DOUBLINGS = 6 };

static void complain(buffer *problems, const char *name, const char *expected)
{
    buffer_list_add(problems, "; ", span_of(name));
    buffer_printf(problems, " is '%s', not %s", text_from_environment(name), expected);
}

static void read_kinds(trigger_settings *out, buffer *problems)
{
    const char *list = text_from_environment("STEPSCOPE_TRIGGERS");
    bool is_on[TRIGGER_KIND_COUNT] = {false};
    for (span rest = span_of(list); rest.size > 0;) {
        span name = span_take_until(&rest, ',');
        trigger_kind kind = span_is(name, "none") ? TRIGGER_REQUEST : trigger_kind_named(name);
        if (kind == TRIGGER_KIND_COUNT) {
            complain(problems, "STEPSCOPE_TRIGGERS",
                     "none or a comma list of slow_step, hang, death and slowdown");
            return;
        }
        is_on[kind] = true;
    }
    if (list != NULL) {
        memcpy(out->is_on, is_on, sizeof is_on);
    }
}

static void read_duration(const char *name, int64_t *out_ns, buffer *problems)
{
    const char *text = text_from_environment(name);
    int64_t duration_ns = *out_ns;
    if (text != NULL && !text_to_duration_ns(span_of(text), NS_PER_SECOND, &duration_ns)) {
        complain(problems, name, "a time such as 500ms or 30s");
    }
    *out_ns = MIN_OF(duration_ns, CAPTURE_MAX_LAST_MS * NS_PER_MS);
}

static double read_number(const char *name, double least, double fallback, const char *expected,
                          buffer *problems)
{
    const char *text = text_from_environment(name);
    double value = fallback;
    if (text != NULL && (!text_to_double(span_of(text), &value) || value < least || value > 1e9)) {
        complain(problems, name, expected);
        return fallback;
    }
    return value;
}

void trigger_settings_read(trigger_settings *out, buffer *problems)
{
    *out = (trigger_settings){
        .is_on = {[TRIGGER_SLOW_STEP] = true, [TRIGGER_HANG] = true, [TRIGGER_DEATH] = true},
        .slow_margin_ns = 200 * NS_PER_MS,
        .hang_ns = 30 * NS_PER_SECOND,
        .interval_ns = 60 * NS_PER_SECOND};
    read_kinds(out, problems);
    out->slow_factor = read_number("STEPSCOPE_SLOW_FACTOR", 1, 3, "a number from 1", problems);
    read_duration("STEPSCOPE_SLOW_MARGIN", &out->slow_margin_ns, problems);
    read_duration("STEPSCOPE_HANG_AFTER", &out->hang_ns, problems);
    read_duration("STEPSCOPE_TRIGGER_INTERVAL", &out->interval_ns, problems);
    double megabytes =
        read_number("STEPSCOPE_TRIGGER_BUDGET_MB", 0, 1024, "a number of megabytes", problems);
    out->retained_bytes = (uint64_t)(megabytes * (1 << 20));
}

bool trigger_limiter_admits(trigger_limiter *limiter, const trigger_settings *settings,
                            trigger_kind kind, int64_t stall_ms, int64_t now_ns)
{
    if (kind == TRIGGER_DEATH) {
        return true;
    }
    int *firings = &limiter->firings[kind];
    int64_t *worst_ms = &limiter->worst_ms[kind];
    if (*firings > 0 && (kind == TRIGGER_SLOWDOWN || now_ns < limiter->next_ns[kind])) {
        bool is_worse = (double)stall_ms > TRIGGER_WORSE_FACTOR * (double)*worst_ms;
        *worst_ms = is_worse ? stall_ms : *worst_ms;
        return is_worse;
    }
    *worst_ms = stall_ms;
    if (now_ns - limiter->next_ns[kind] > settings->interval_ns << MAX_DOUBLINGS) {
        *firings = 0;
    }
    limiter->next_ns[kind] = now_ns + (settings->interval_ns << *firings);
    *firings = MIN_OF(*firings + 1, MAX_DOUBLINGS);
    return true;
}
