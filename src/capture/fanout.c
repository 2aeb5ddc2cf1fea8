#include "capture/fanout.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/profiler_messages.h"
#include "capture/reply_store.h"
#include "net/grpc_client.h"
#include "wire/proto_writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Time for every node to get the request before the common start. */
#define LEAD_NS (20 * NS_PER_MS)
#define LEAD_PER_NODE_NS (400 * NS_PER_US)

/* Once some nodes have delivered, the rest get this long, and three times what those needed beyond
 * the duration. They are then told to stop, which keeps their data, and soon left behind. */
#define STRAGGLER_TIMEOUT_NS (5 * NS_PER_SECOND)
#define STOPPED_AGENT_TIMEOUT_NS (15 * NS_PER_SECOND)
#define STOPPED_STOCK_TIMEOUT_NS (2 * NS_PER_SECOND)

/* With no node to compare with. Our own agents bound their waiting themselves. */
#define LONE_STOCK_TIMEOUT_NS (60 * NS_PER_SECOND)

typedef struct node_call {
    capture_fanout *fanout;
    cluster_node node;
    int reply_file;
    grpc_client *client; /* NULL unless it is being called. */
    bool is_stepscope;
    int64_t clock_offset_ns;
    worker_report fault; /* Stands for the node's workers when it delivers none. */
    worker_reports workers;
    net_work store;
} node_call;

struct capture_fanout {
    net_loop *loop;
    fanout_plan plan;
    char *logdir;
    capture_staging staging;
    profile_call call;
    capture_result result;
    net_work disk_work;
    net_timer timeout;
    bool has_good_reply;
    bool is_stopped;
    int64_t attempts;
    size_t unfinished;
    size_t node_count;
    node_call nodes[];
};

static void call_nodes(void *context);

static void finish(void *context)
{
    capture_fanout *fanout = context;
    fanout->plan.done(&fanout->result, fanout->plan.context);
    capture_result_release(&fanout->result);
    net_timer_release(&fanout->timeout);
    free(fanout->logdir);
    free(fanout);
}

static void submit_disk_work(capture_fanout *fanout, net_callback *run, net_callback *done)
{
    fanout->disk_work = (net_work){.run = run, .done = done, .context = fanout};
    net_loop_submit(fanout->loop, &fanout->disk_work);
}

static void open_staging(void *context)
{
    capture_fanout *fanout = context;
    capture_staging_release(&fanout->staging);
    capture_result_release(&fanout->result);
    fanout->result.failure = (stepscope_error){0};
    (void)capture_staging_open(&fanout->staging, fanout->logdir, &fanout->result.failure);
}

static void commit_staging(void *context)
{
    capture_fanout *fanout = context;
    if (fanout->result.failure.status == STEPSCOPE_OK) {
        char *stock = text_format("%s/" STOCK_FOLDER, fanout->staging.path);
        if (stock != NULL) {
            (void)file_remove_tree(stock, NULL);
        }
        free(stock);
        capture_staging_commit(&fanout->staging, &fanout->result);
    }
    capture_staging_release(&fanout->staging);
}

static bool gather_reports(capture_fanout *fanout)
{
    worker_reports *all = &fanout->result.workers;
    bool has_room = true;
    for (node_call *node = fanout->nodes; node < fanout->nodes + fanout->node_count; node++) {
        if (node->fault.status != WORKER_OK &&
            capture_request_wants(&fanout->call.request, node->node.name)) {
            text_copy(node->fault.name, sizeof node->fault.name, span_of(node->node.name));
            has_room &= array_push(&node->workers, node->fault);
        }
        for (size_t i = 0; i < node->workers.count; i++) {
            worker_report worker = node->workers.items[i];
            worker.address = address_format(&node->node.address);
            worker.clock_offset_ns = node->clock_offset_ns;
            has_room &= array_push(all, worker);
        }
        free(node->workers.items);
        node->workers = (worker_reports){0};
    }
    return has_room;
}

static void conclude(capture_fanout *fanout)
{
    capture_result *result = &fanout->result;
    bool has_room = gather_reports(fanout);
    capture_result_conclude(result);
    bool was_idle = result->failure.status == STEPSCOPE_NOT_FOUND && result->workers.count > 0;
    has_room &= capture_result_add_absentees(result, fanout->plan.world_size);
    capture_result_conclude(result);
    capture_result_name_first_failure(result);
    if (!has_room) {
        (void)error_no_memory(&result->failure);
    }
    if (was_idle && !fanout->is_stopped && fanout->attempts <= result->request.retries) {
        submit_disk_work(fanout, open_staging, call_nodes);
    } else {
        submit_disk_work(fanout, commit_staging, finish);
    }
}

static void ignore_outcome(grpc_outcome *outcome, void *context)
{
    (void)outcome;
    (void)context;
}

static void terminate_nodes(const capture_fanout *fanout)
{
    buffer message = {0};
    proto_write_string(&message, TERMINATE_SESSION_ID, span_of(fanout->call.session_id));
    for (const node_call *node = fanout->nodes; node < fanout->nodes + fanout->node_count; node++) {
        grpc_request request = {.address = node->node.address,
                                .path = RPC_TERMINATE,
                                .token = fanout->plan.token,
                                .message = buffer_span(&message),
                                .timeout_ns = GRPC_SILENCE_SECONDS * NS_PER_SECOND,
                                .done = ignore_outcome};
        if (node->client != NULL) {
            (void)grpc_client_call(fanout->loop, &request, NULL);
        }
    }
    buffer_release(&message);
}

static int64_t window_end_ns(const capture_fanout *fanout)
{
    const capture_request *request = &fanout->call.request;
    bool is_timed = request->steps == 0 && request->last_ms == 0;
    return fanout->call.start_unix_ns + (is_timed ? request->duration_ms * NS_PER_MS : 0);
}

static void note_good_reply(capture_fanout *fanout)
{
    int64_t late_ns = clock_unix_ns() - window_end_ns(fanout);
    fanout->has_good_reply = true;
    net_timer_set(&fanout->timeout, STRAGGLER_TIMEOUT_NS + (late_ns > 0 ? 3 * late_ns : -late_ns));
}

static void on_timeout(void *context)
{
    capture_fanout *fanout = context;
    for (node_call *node = fanout->nodes; node < fanout->nodes + fanout->node_count; node++) {
        if (node->client != NULL && !grpc_client_is_stepscope(node->client)) {
            grpc_client_hurry(node->client, STOPPED_STOCK_TIMEOUT_NS);
        } else if (node->client != NULL && fanout->has_good_reply) {
            grpc_client_hurry(node->client, STOPPED_AGENT_TIMEOUT_NS);
        }
    }
    if (fanout->has_good_reply) {
        terminate_nodes(fanout);
    }
}

static void finish_node(void *context)
{
    node_call *node = context;
    if (node->reply_file >= 0) {
        close(node->reply_file);
    }
    if (--node->fanout->unfinished == 0) {
        conclude(node->fanout);
    }
}

static void on_stored(void *context)
{
    node_call *node = context;
    if (node->workers.count > 0 && node->workers.items[0].status == WORKER_OK) {
        note_good_reply(node->fanout);
    }
    finish_node(node);
}

static void store_reply(void *context)
{
    node_call *node = context;
    const capture_request *request = &node->fanout->call.request;
    node_reply reply = {node->reply_file, node->is_stepscope ? NULL : node->node.name,
                        node->fanout->call.session_id};
    stepscope_error error;
    if (!node->is_stepscope && (request->steps > 0 || request->last_ms > 0)) {
        worker_report_set(&node->fault, WORKER_FAILED,
                          "a framework's own profiler server can only record for a duration");
    } else if (reply_store(&node->fanout->staging, &reply, &node->workers, &error) !=
               STEPSCOPE_OK) {
        worker_report_set(&node->fault, WORKER_FAILED, "its reply: %s", error.message);
    }
}

static worker_status status_of(const grpc_outcome *outcome)
{
    switch (outcome->code) {
    case GRPC_UNAVAILABLE:
        return WORKER_UNREACHABLE;
    case GRPC_DEADLINE_EXCEEDED:
        return WORKER_TIMED_OUT;
    case GRPC_UNAUTHENTICATED:
    case GRPC_PERMISSION_DENIED:
        return WORKER_DENIED;
    default:
        return strstr(outcome->message, PROFILER_BUSY_MESSAGE) != NULL ? WORKER_BUSY
                                                                       : WORKER_FAILED;
    }
}

static void on_reply(grpc_outcome *outcome, void *context)
{
    node_call *node = context;
    node->client = NULL;
    node->is_stepscope = outcome->is_stepscope;
    node->clock_offset_ns = outcome->clock_offset_ns;
    if (outcome->code == GRPC_OK) {
        node->store = (net_work){.run = store_reply, .done = on_stored, .context = node};
        net_loop_submit(node->fanout->loop, &node->store);
        return;
    }
    worker_status status = status_of(outcome);
    worker_report_set(&node->fault, status, "%s",
                      status == WORKER_BUSY ? CAPTURE_BUSY_MESSAGE : outcome->message);
    finish_node(node);
}

static stepscope_status call_node(node_call *node, stepscope_error *error)
{
    capture_fanout *fanout = node->fanout;
    TRY(capture_staging_open_unnamed(&fanout->staging, &node->reply_file, error));
    buffer stock_root = {0};
    buffer message = {0};
    buffer_printf(&stock_root, "%s/" STOCK_FOLDER, fanout->staging.path);
    fanout->call.sent_unix_ns = clock_unix_ns();
    profile_call_encode(&fanout->call, buffer_text(&stock_root), node->node.name, &message);
    grpc_request request = {.address = node->node.address,
                            .path = RPC_PROFILE,
                            .token = fanout->plan.token,
                            .message = buffer_span(&message),
                            .timeout_ns = capture_request_timeout_ns(&fanout->call.request),
                            .reply_file = node->reply_file,
                            .done = on_reply,
                            .context = node,
                            .handle = &node->client};
    stepscope_status status = stock_root.failed || message.failed
                                  ? error_no_memory(error)
                                  : grpc_client_call(fanout->loop, &request, error);
    buffer_release(&stock_root);
    buffer_release(&message);
    return status;
}

static void call_nodes(void *context)
{
    capture_fanout *fanout = context;
    capture_result *result = &fanout->result;
    if (result->failure.status == STEPSCOPE_OK && fanout->is_stopped) {
        error_write(&result->failure, STEPSCOPE_UNAVAILABLE, "stopped before it began");
    }
    if (result->failure.status != STEPSCOPE_OK) {
        submit_disk_work(fanout, commit_staging, finish);
        return;
    }
    fanout->attempts++;
    int64_t lead_ns = LEAD_NS + LEAD_PER_NODE_NS * (int64_t)fanout->node_count;
    result->start_unix_ns = fanout->call.start_unix_ns =
        clock_unix_ns() + result->request.delay_ms * NS_PER_MS +
        (result->request.last_ms > 0 ? 0 : lead_ns);
    /* Never the same twice: TensorFlow remembers an id that it was asked to terminate. */
    snprintf(fanout->call.session_id, sizeof fanout->call.session_id, "stepscope_%d_%" PRId64,
             getpid(), result->start_unix_ns);
    fanout->unfinished = fanout->node_count;
    fanout->has_good_reply = false;
    net_timer_set(&fanout->timeout, window_end_ns(fanout) - clock_unix_ns() +
                                        LONE_STOCK_TIMEOUT_NS +
                                        result->request.duration_ms * NS_PER_MS);
    for (node_call *node = fanout->nodes; node < fanout->nodes + fanout->node_count; node++) {
        stepscope_error error;
        node->reply_file = -1;
        node->fault = (worker_report){0};
        if (call_node(node, &error) != STEPSCOPE_OK) {
            worker_report_set(&node->fault, WORKER_FAILED, "%s", error.message);
            finish_node(node);
        }
    }
}

stepscope_status capture_fanout_start(net_loop *loop, const fanout_plan *plan, capture_fanout **out,
                                      stepscope_error *error)
{
    if (plan->node_count == 0 || plan->node_count > CLUSTER_MAX_NODES) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "a capture takes from 1 to %d nodes, not %zu", CLUSTER_MAX_NODES,
                         plan->node_count);
    }
    capture_fanout *fanout = calloc(1, sizeof *fanout + plan->node_count * sizeof(node_call));
    if (fanout == NULL || !net_timer_init(&fanout->timeout, loop, on_timeout, fanout)) {
        free(fanout);
        return error_no_memory(error);
    }
    if ((fanout->logdir = strdup(plan->logdir)) == NULL) {
        net_timer_release(&fanout->timeout);
        free(fanout);
        return error_no_memory(error);
    }
    fanout->loop = loop;
    fanout->plan = *plan;
    fanout->call.request = fanout->result.request = *plan->request;
    fanout->node_count = plan->node_count;
    for (size_t i = 0; i < plan->node_count; i++) {
        fanout->nodes[i] = (node_call){.fanout = fanout, .node = plan->nodes[i]};
        worker_name_clean(fanout->nodes[i].node.name);
    }
    submit_disk_work(fanout, open_staging, call_nodes);
    *out = fanout;
    return STEPSCOPE_OK;
}

void capture_fanout_stop(capture_fanout *fanout)
{
    fanout->is_stopped = true;
    terminate_nodes(fanout);
}
