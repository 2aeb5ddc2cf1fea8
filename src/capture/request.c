#include "capture/request.h"

#include "base/clock.h"
#include "base/text.h"
#include "net/query.h"

#include <inttypes.h>

typedef struct number_parameter {
    const char *name;
    size_t offset;
    int64_t max;
    const char *unit;
} number_parameter;

#define FIELD(name) offsetof(capture_request, name)

static const number_parameter NUMBERS[] = {
    {"duration", FIELD(duration_ms), CAPTURE_MAX_DURATION_MS, " ms"},
    {"delay", FIELD(delay_ms), CAPTURE_MAX_DURATION_MS, " ms"},
    {"steps", FIELD(steps), CAPTURE_MAX_STEPS, ""},
    {"last", FIELD(last_ms), CAPTURE_MAX_LAST_MS, " ms"},
    {"num_retry", FIELD(retries), 100, ""},
    {"host_tracer_level", FIELD(host_tracer_level), 3, ""},
    {"device_tracer_level", FIELD(device_tracer_level), 3, ""},
    {"python_tracer_level", FIELD(python_tracer_level), 1, ""},
    {"record_shapes", FIELD(record_shapes), 1, ""},
    {"profile_memory", FIELD(profile_memory), 1, ""},
    {"with_stack", FIELD(with_stack), 1, ""},
    {"trace_budget_mb", FIELD(trace_budget_mb), CAPTURE_MAX_TRACE_BUDGET_MB, ""},
};

static const char *const TRIGGER_NAMES[TRIGGER_KIND_COUNT] = {"request", "slow_step", "hang",
                                                              "death", "slowdown"};

const char *trigger_kind_name(trigger_kind kind)
{
    return TRIGGER_NAMES[kind];
}

trigger_kind trigger_kind_named(span name)
{
    trigger_kind kind = TRIGGER_REQUEST;
    while (kind < TRIGGER_KIND_COUNT && !span_is(name, TRIGGER_NAMES[kind])) {
        kind++;
    }
    return kind;
}

static int64_t *number_in(const capture_request *request, const number_parameter *parameter)
{
    return (int64_t *)((char *)request + parameter->offset);
}

capture_request capture_request_defaults(void)
{
    return (capture_request){.duration_ms = 1000, .host_tracer_level = 2, .device_tracer_level = 1};
}

stepscope_status capture_request_check(const capture_request *request, stepscope_error *error)
{
    if (request->duration_ms <= 0) {
        /* The Profile plugin's words, which callers may look for. */
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "duration_ms must be greater than zero.");
    }
    for (const number_parameter *each = NUMBERS; each < NUMBERS + ARRAY_COUNT(NUMBERS); each++) {
        int64_t value = *number_in(request, each);
        if (value < 0 || value > each->max) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "%s must be from 0 to %" PRId64 "%s, not %" PRId64, each->name,
                             each->max, each->unit, value);
        }
    }
    if (request->steps > 0 && request->last_ms > 0) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "give steps or last, not both");
    }
    return STEPSCOPE_OK;
}

static stepscope_status parse_with(span query, buffer *value, capture_request *out,
                                   stepscope_error *error)
{
    for (const number_parameter *each = NUMBERS; each < NUMBERS + ARRAY_COUNT(NUMBERS); each++) {
        if (!query_get(query, each->name, value) || value->size == 0) {
            continue;
        }
        span text = buffer_span(value);
        if (each->max == 1 && (span_is(text, "true") || span_is(text, "false"))) {
            *number_in(out, each) = span_is(text, "true");
        } else if (!text_to_int(text, number_in(out, each))) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT, "%s must be a whole number, not '%s'",
                             each->name, buffer_text(value));
        }
    }
    if (out->steps > 0 && (!query_get(query, "duration", value) || value->size == 0)) {
        out->duration_ms = CAPTURE_MAX_DURATION_MS;
    }
    if (query_get(query, "workers", value) && value->size >= sizeof out->workers) {
        return error_set(error, STEPSCOPE_TOO_LARGE, "the list of workers is over %zu bytes",
                         sizeof out->workers - 1);
    }
    text_copy(out->workers, sizeof out->workers, buffer_span(value));
    query_get(query, "advanced_configuration", value);
    TRY(advanced_options_set(&out->advanced, buffer_span(value), error));
    if (query_get(query, "name", value) && value->size >= sizeof out->name) {
        return error_set(error, STEPSCOPE_TOO_LARGE, "the name is over %zu bytes",
                         sizeof out->name - 1);
    }
    text_copy(out->name, sizeof out->name, buffer_span(value));
    query_get(query, "trigger", value);
    out->trigger = trigger_kind_named(buffer_span(value)) % TRIGGER_KIND_COUNT;
    query_get_text(query, "trigger_worker", out->trigger_worker, sizeof out->trigger_worker);
    query_get_text(query, "reason", out->reason, sizeof out->reason);
    out->stall_ms = MIN_OF(MAX_OF(query_get_int(query, "stall_ms"), 0), CAPTURE_MAX_LAST_MS);
    out->stall_end_unix_ns = MAX_OF(query_get_int(query, "stall_end_unix_ns"), 0);
    out->failure = failure_from_query(query);
    TRY(buffer_status(value, error));
    return capture_request_check(out, error);
}

stepscope_status capture_request_parse(span query, capture_request *out, stepscope_error *error)
{
    *out = capture_request_defaults();
    buffer value = {0};
    stepscope_status status = parse_with(query, &value, out, error);
    buffer_release(&value);
    return status;
}

void capture_request_format(const capture_request *request, buffer *query)
{
    for (const number_parameter *each = NUMBERS; each < NUMBERS + ARRAY_COUNT(NUMBERS); each++) {
        query_add_int(query, each->name, *number_in(request, each));
    }
    query_add(query, "workers", request->workers);
    query_add(query, "advanced_configuration", request->advanced.json);
    query_add(query, "name", request->name);
    query_add(query, "trigger", trigger_kind_name(request->trigger));
    query_add(query, "trigger_worker", request->trigger_worker);
    query_add(query, "reason", request->reason);
    query_add_int(query, "stall_ms", request->stall_ms);
    query_add_int(query, "stall_end_unix_ns", request->stall_end_unix_ns);
    failure_add_to_query(&request->failure, query);
}

bool capture_request_wants(const capture_request *request, const char *worker)
{
    return request->workers[0] == '\0' || span_list_has(span_of(request->workers), ',', worker);
}

int64_t capture_request_timeout_ns(const capture_request *request)
{
    const int64_t export_ms = 600000;
    return (request->delay_ms + request->duration_ms + export_ms) * NS_PER_MS;
}
