#include "agent/api/profiler_service.h"

#include "agent/api/node_status.h"
#include "base/text.h"
#include "wire/proto_fields.h"

#include <stdlib.h>

/* A request takes less than this to arrive, so a larger difference is between the clocks. */
#define CLOCK_DISAGREEMENT_NS (250 * NS_PER_MS)

typedef struct profile_answer {
    agent_api *api;
    grpc_call *grpc;
    profile_call call;
    spool reply;
} profile_answer;

/* What was recorded is never thrown away: if the caller has gone, it goes to our own logdir. */
static void on_sent(void *context, bool is_whole)
{
    profile_answer *self = context;
    if (!is_whole) {
        saver_save_reply(self->api->job->saver, &self->reply, &self->call, &(save_plan){0});
    }
    spool_release(&self->reply);
    self->api->core->holds--;
    free(self);
}

static void on_recorded(spool *reply, void *context)
{
    profile_answer *self = context;
    self->reply = *reply;
    if (self->reply.tail.failed) {
        grpc_call_fail(self->grpc, GRPC_RESOURCE_EXHAUSTED, "its agent ran out of memory");
        on_sent(self, true);
    } else if (self->reply.file > 0) {
        grpc_call_lend_file(self->grpc, self->reply.file, self->reply.file_size, on_sent, self);
    } else {
        grpc_call_lend_reply(self->grpc, buffer_span(&self->reply.tail), on_sent, self);
    }
}

static void record_for(agent_api *api, grpc_call *grpc, const profile_call *call)
{
    profile_answer *self = calloc(1, sizeof *self);
    node_capture_plan plan = {.call = call, .done = on_recorded, .context = self};
    stepscope_error error;
    if (self == NULL) {
        grpc_call_fail(grpc, GRPC_RESOURCE_EXHAUSTED, "its agent ran out of memory");
    } else if (node_capture_start(api->node, &plan, NULL, &error) != STEPSCOPE_OK) {
        grpc_call_fail(grpc, GRPC_INTERNAL, error.message);
        free(self);
    } else {
        *self = (profile_answer){api, grpc, *call};
        api->core->holds++;
    }
}

static stepscope_status place_in_time(profile_call *call, stepscope_error *error)
{
    int64_t now_ns = clock_unix_ns();
    int64_t wait_ns = call->start_unix_ns - now_ns;
    if (call->sent_unix_ns != 0 && llabs(now_ns - call->sent_unix_ns) > CLOCK_DISAGREEMENT_NS) {
        wait_ns = call->start_unix_ns - call->sent_unix_ns;
    }
    if (wait_ns > (CAPTURE_MAX_DURATION_MS + 60000) * NS_PER_MS) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "the start is over %d minutes away; do the two clocks agree?",
                         CAPTURE_MAX_DURATION_MS / 60000);
    }
    call->start_unix_ns = now_ns + MAX_OF(wait_ns, 0);
    return STEPSCOPE_OK;
}

static void serve_profile(grpc_call *grpc, void *context)
{
    profile_call call;
    stepscope_error error;
    if (profile_call_decode(grpc_call_request(grpc), &call, &error) != STEPSCOPE_OK ||
        place_in_time(&call, &error) != STEPSCOPE_OK) {
        grpc_call_fail(grpc, GRPC_INVALID_ARGUMENT, error.message);
    } else {
        record_for(context, grpc, &call);
    }
}

static void serve_terminate(grpc_call *grpc, void *context)
{
    char session_id[PROFILE_SESSION_CAPACITY];
    text_copy(session_id, sizeof session_id,
              proto_find(proto_reader_of(grpc_call_request(grpc)), TERMINATE_SESSION_ID).bytes);
    node_captures_stop(((agent_api *)context)->node, session_id);
    grpc_call_reply(grpc, &(buffer){0});
}

static void serve_monitor(grpc_call *grpc, void *context)
{
    buffer reply = {0};
    node_status_write_monitor(context, &reply);
    grpc_call_reply(grpc, &reply);
}

/* The rings are always on, so continuous profiling only marks where snapshots begin. */
static void serve_start_continuous(grpc_call *grpc, void *context)
{
    agent_api *api = context;
    if (api->continuous_since_ns != 0) {
        grpc_call_fail(grpc, GRPC_ALREADY_EXISTS, "continuous profiling is running already");
        return;
    }
    api->continuous_since_ns = clock_monotonic_ns();
    grpc_call_reply(grpc, &(buffer){0});
}

static bool refuses_unless_continuous(const agent_api *api, grpc_call *grpc)
{
    if (api->continuous_since_ns == 0) {
        grpc_call_fail(grpc, GRPC_NOT_FOUND, "continuous profiling is not running");
    }
    return api->continuous_since_ns == 0;
}

static void serve_stop_continuous(grpc_call *grpc, void *context)
{
    agent_api *api = context;
    if (!refuses_unless_continuous(api, grpc)) {
        api->continuous_since_ns = 0;
        grpc_call_reply(grpc, &(buffer){0});
    }
}

static void serve_snapshot(grpc_call *grpc, void *context)
{
    agent_api *api = context;
    if (refuses_unless_continuous(api, grpc)) {
        return;
    }
    profile_call call = {.request = capture_request_defaults(),
                         .start_unix_ns = clock_unix_ns(),
                         .wants_xspace = true};
    int64_t elapsed_ms = (clock_monotonic_ns() - api->continuous_since_ns) / NS_PER_MS + 1;
    call.request.last_ms = MIN_OF(elapsed_ms, CAPTURE_MAX_LAST_MS);
    record_for(api, grpc, &call);
}

static void serve_status(grpc_call *grpc, void *context)
{
    buffer reply = {0};
    node_status_write(context, &reply);
    grpc_call_reply(grpc, &reply);
}

static void serve_register(grpc_call *grpc, void *context)
{
    membership_serve_register(((agent_api *)context)->job->members, grpc);
}

static void serve_trigger(grpc_call *grpc, void *context)
{
    trigger_serve(((agent_api *)context)->triggers, grpc);
}

static void serve_history(grpc_call *grpc, void *context)
{
    journal_serve(((agent_api *)context)->journal, grpc);
}

const grpc_method PROFILER_METHODS[] = {
    {RPC_PROFILE, serve_profile},
    {RPC_TERMINATE, serve_terminate},
    {RPC_MONITOR, serve_monitor},
    {RPC_START_CONTINUOUS, serve_start_continuous},
    {RPC_STOP_CONTINUOUS, serve_stop_continuous},
    {RPC_SNAPSHOT, serve_snapshot},
    {RPC_STATUS, serve_status},
    {RPC_REGISTER, serve_register},
    {RPC_TRIGGER, serve_trigger},
    {RPC_HISTORY, serve_history},
    {NULL, NULL},
};
