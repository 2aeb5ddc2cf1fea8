#include "capture/status_poll.h"

#include "base/clock.h"
#include "capture/profiler_messages.h"
#include "net/grpc_client.h"

#include <stdlib.h>

#define TIMEOUT_NS (2 * NS_PER_SECOND)

typedef struct status_poll status_poll;

typedef struct node_question {
    status_poll *poll;
    cluster_node node;
} node_question;

struct status_poll {
    status_poll_done *done;
    void *context;
    ARRAY_OF(json_t *) workers;
    size_t unanswered;
    node_question questions[];
};

static int compare_names(const void *left, const void *right)
{
    return strverscmp(json_member_text(*(json_t *const *)left, "name"),
                      json_member_text(*(json_t *const *)right, "name"));
}

static void finish(status_poll *poll)
{
    if (poll->workers.count > 0) {
        qsort(poll->workers.items, poll->workers.count, sizeof(json_t *), compare_names);
    }
    json_t *workers = json_array();
    for (size_t i = 0; i < poll->workers.count; i++) {
        json_array_append_new(workers, poll->workers.items[i]);
    }
    poll->done(workers, poll->context);
    json_decref(workers);
    free(poll->workers.items);
    free(poll);
}

static void on_answer(grpc_outcome *outcome, void *context)
{
    node_question *question = context;
    span reply = buffer_span(&outcome->reply);
    json_t *workers = outcome->code == GRPC_OK ? json_from_span(reply) : NULL;
    if (!json_is_array(workers)) {
        json_decref(workers);
        const char *why = outcome->code == GRPC_UNIMPLEMENTED || outcome->code == GRPC_OK
                              ? "it is not a stepscope agent"
                              : outcome->message;
        workers = json_pack("[{s:s, s:s, s:o?}]", "name", question->node.name, "state",
                            "unreachable", "message", json_string(why));
    }
    for (size_t i = 0; i < json_array_size(workers); i++) {
        json_t *worker = json_array_get(workers, i);
        json_t *address = json_string(address_format(&question->node.address).text);
        if (json_object_set_new(worker, "address", address) == 0 &&
            array_push(&question->poll->workers, worker)) {
            json_incref(worker);
        }
    }
    json_decref(workers);
    if (--question->poll->unanswered == 0) {
        finish(question->poll);
    }
}

stepscope_status status_poll_start(net_loop *loop, const cluster_node *nodes, size_t node_count,
                                   const char *token, status_poll_done *done, void *context,
                                   stepscope_error *error)
{
    status_poll *poll = calloc(1, sizeof *poll + node_count * sizeof(node_question));
    if (poll == NULL) {
        return error_no_memory(error);
    }
    poll->done = done;
    poll->context = context;
    for (size_t i = 0; i < node_count; i++) {
        poll->questions[i] = (node_question){poll, nodes[i]};
        grpc_request request = {.address = nodes[i].address,
                                .path = RPC_STATUS,
                                .token = token,
                                .timeout_ns = TIMEOUT_NS,
                                .done = on_answer,
                                .context = &poll->questions[i]};
        poll->unanswered += grpc_client_call(loop, &request, NULL) == STEPSCOPE_OK;
    }
    if (poll->unanswered == 0) {
        free(poll);
        return error_no_memory(error);
    }
    return STEPSCOPE_OK;
}
