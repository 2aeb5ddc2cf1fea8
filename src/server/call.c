#include "server/call.h"

#include "base/text.h"
#include "net/query.h"

#include <inttypes.h>
#include <stdlib.h>

const char *call_text(api_call *call, const char *name)
{
    buffer value = {0};
    if (query_get(call->query, name, &value) && value.size > 0) {
        buffer_text(&value);
        if (!value.failed && array_push(&call->values, value.data)) {
            return value.data;
        }
        value.failed = true;
    }
    call->body.failed |= value.failed;
    buffer_release(&value);
    return NULL;
}

stepscope_status call_number(api_call *call, const char *name, int64_t min, int64_t max,
                             int64_t *out, stepscope_error *error)
{
    const char *text = call_text(call, name);
    double value = 0;
    if (text == NULL) {
        return STEPSCOPE_OK;
    }
    if (!text_to_double(span_of(text), &value) || !(value >= (double)min && value <= (double)max)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "%s must be a number from %" PRId64 " to %" PRId64 ", not '%s'", name, min,
                         max, text);
    }
    *out = (int64_t)value;
    return STEPSCOPE_OK;
}

stepscope_status call_run(api_call *call, const char *name, run_freshness freshness, open_run **out,
                          stepscope_error *error)
{
    const char *run = call_text(call, name);
    if (run == NULL) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "the parameter '%s' must name a run", name);
    }
    if (!array_reserve(&call->runs, call->runs.count + 1)) {
        return error_no_memory(error);
    }
    TRY(run_cache_open(&call->owner->runs, run, freshness, out, error));
    call->runs.items[call->runs.count++] = *out;
    return STEPSCOPE_OK;
}

stepscope_status call_check_runs(api_call *call, stepscope_error *error)
{
    stepscope_status status = STEPSCOPE_OK;
    for (size_t i = 0; i < call->runs.count; i++) {
        stepscope_status found = run_cache_check(&call->owner->runs, call->runs.items[i], error);
        status = found != STEPSCOPE_OK ? found : status;
    }
    return status;
}

void call_release(api_call *call)
{
    for (size_t i = 0; i < call->values.count; i++) {
        free(call->values.items[i]);
    }
    for (size_t i = 0; i < call->runs.count; i++) {
        run_cache_close(&call->owner->runs, call->runs.items[i]);
    }
    free(call->values.items);
    free(call->runs.items);
    buffer_release(&call->body);
}
