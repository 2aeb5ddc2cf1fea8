#include "capture/client.h"

#include "base/clock.h"
#include "capture/chief_client.h"
#include "capture/fanout.h"
#include "capture/status_poll.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define WATCH_NS (50 * NS_PER_MS)

enum { STATUS_TIMEOUT_SECONDS = 10 };

typedef struct client_call {
    net_loop *loop;
    const capture_target *target;
    const capture_request *request;
    const char *logdir;
    const atomic_bool *stop;
    char caller[48];
    net_timer watch;
    capture_fanout *fanout;
    buffer *reply;
    stepscope_status status;
    stepscope_error *error;
} client_call;

static void stop_loop(void *context)
{
    net_loop_stop(((client_call *)context)->loop);
}

/* False if the chief has yet to get the request that is to be stopped. */
static bool stop_chief(const client_call *call)
{
    char query[64];
    snprintf(query, sizeof query, "caller=%s", call->caller);
    buffer answer = {0};
    (void)chief_get(call->target, ROUTE_STOP, query, STATUS_TIMEOUT_SECONDS, &answer, NULL);
    bool is_stopping = span_contains(buffer_span(&answer), "\"result\"");
    buffer_release(&answer);
    return is_stopping;
}

static void watch_for_stop(void *context)
{
    client_call *call = context;
    if (*call->stop && call->fanout != NULL) {
        capture_fanout_stop(call->fanout);
    } else if (!*call->stop || call->target->chief.port == 0 || !stop_chief(call)) {
        net_timer_set(&call->watch, WATCH_NS);
    }
}

static void ask_chief(void *context)
{
    client_call *call = context;
    call->status = chief_capture(call->target, call->request, call->caller, call->logdir,
                                 call->reply, call->error);
}

static void on_captured(capture_result *result, void *context)
{
    client_call *call = context;
    call->fanout = NULL;
    capture_result_publish(result, call->logdir, call->reply);
    stop_loop(call);
}

static stepscope_status run_capture(client_call *call)
{
    if (!net_timer_init(&call->watch, call->loop, watch_for_stop, call)) {
        return error_no_memory(call->error);
    }
    net_work work = {.run = ask_chief, .done = stop_loop, .context = call};
    if (call->target->chief.port != 0) {
        net_loop_submit(call->loop, &work);
    } else {
        call->logdir = call->logdir == NULL ? "logs" : call->logdir;
        fanout_plan plan = {.request = call->request,
                            .nodes = call->target->nodes.items,
                            .node_count = call->target->nodes.count,
                            .logdir = call->logdir,
                            .token = call->target->token,
                            .done = on_captured,
                            .context = call};
        TRY(capture_fanout_start(call->loop, &plan, &call->fanout, call->error));
    }
    net_timer_set(&call->watch, WATCH_NS);
    net_loop_run(call->loop);
    return call->status;
}

stepscope_status client_capture(const capture_target *target, const capture_request *request,
                                const char *logdir, const atomic_bool *stop, buffer *reply,
                                stepscope_error *error)
{
    client_call call = {.target = target,
                        .request = request,
                        .logdir = logdir,
                        .stop = stop,
                        .reply = reply,
                        .error = error};
    snprintf(call.caller, sizeof call.caller, "%d-%" PRId64, getpid(), clock_unix_ns());
    TRY(net_loop_new(&call.loop, error));
    stepscope_status status = run_capture(&call);
    net_timer_release(&call.watch);
    net_loop_free(call.loop);
    return status == STEPSCOPE_OK ? buffer_status(reply, error) : status;
}

static void on_status(json_t *workers, void *context)
{
    client_call *call = context;
    buffer_append_text(call->reply, "{\"workers\":");
    json_append_to(call->reply, workers);
    buffer_append_char(call->reply, '}');
    stop_loop(call);
}

stepscope_status client_status(const capture_target *target, buffer *reply, stepscope_error *error)
{
    if (target->chief.port != 0) {
        return chief_get(target, ROUTE_STATUS, "", STATUS_TIMEOUT_SECONDS, reply, error);
    }
    client_call call = {.reply = reply};
    TRY(net_loop_new(&call.loop, error));
    stepscope_status status = status_poll_start(call.loop, target->nodes.items, target->nodes.count,
                                                target->token, on_status, &call, error);
    if (status == STEPSCOPE_OK) {
        net_loop_run(call.loop);
    }
    net_loop_free(call.loop);
    return status == STEPSCOPE_OK ? buffer_status(reply, error) : status;
}
