/* The route that answers SQL. Whoever may see the dashboard may call it, so a query is bounded. */
#include "base/clock.h"
#include "query/output.h"
#include "query/query.h"
#include "server/call.h"

enum { MAX_MS = 10000, MAX_ROWS = 10000 };

stepscope_status api_query(api_call *call, stepscope_error *error)
{
    int64_t timeout_ms = MAX_MS;
    open_run *run = NULL;
    TRY(call_number(call, "timeout_ms", 1, MAX_MS, &timeout_ms, error));
    TRY(call_run(call, "run", RUN_AS_LOADED, &run, error));
    query_limits limits = {.time_ns = timeout_ms * NS_PER_MS,
                           .rows = MAX_ROWS,
                           .result_bytes = 32 << 20,
                           .value_bytes = 256 << 10,
                           .memory_bytes = 1 << 30};
    query_result result;
    stepscope_status status =
        query_run(&run->capture, span_of(call_text(call, "sql")).data, limits, &result, error);
    if (status == STEPSCOPE_OK) {
        json_begin_object(&call->json, NULL);
        query_write_json(&call->json, &result);
        json_end_object(&call->json);
    }
    query_result_release(&result);
    /* A query that meets a limit is at fault, and not the server. */
    return status == STEPSCOPE_TIMED_OUT || status == STEPSCOPE_NO_MEMORY ? STEPSCOPE_BAD_ARGUMENT
                                                                          : status;
}
