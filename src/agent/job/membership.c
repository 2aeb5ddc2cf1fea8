#include "agent/job/membership.h"

#include "base/text.h"
#include "capture/profiler_messages.h"
#include "capture/reply_store.h"
#include "net/grpc_client.h"
#include "net/query.h"

#include <stdlib.h>

#define REGISTER_EVERY_NS (10 * NS_PER_SECOND)
#define REGISTER_RETRY_NS (500 * NS_PER_MS)

/* A node goes by the name of its lowest rank. */
static const char *node_name(const membership *self)
{
    const char *name = NULL;
    FOR_EACH_TRAINER (each, self->trainers) {
        name = name == NULL || strverscmp(each->name, name) < 0 ? each->name : name;
    }
    return name != NULL ? name : self->trainers->core->place.worker;
}

void membership_release(membership *self)
{
    free(self->registered.items);
}

stepscope_status membership_list(const membership *self, node_list *out, stepscope_error *error)
{
    const agent_core *core = self->trainers->core;
    *out = (node_list){0};
    cluster_node own = {.address = core->profiler_address};
    text_copy(own.name, sizeof own.name, span_of(node_name(self)));
    bool has_room = array_push(out, own);
    for (size_t i = 0; i < core->place.peers.count; i++) {
        has_room &= array_push(out, core->place.peers.items[i]);
    }
    for (size_t i = 0; i < self->registered.count; i++) {
        has_room &= array_push(out, self->registered.items[i]);
    }
    return has_room ? STEPSCOPE_OK : error_no_memory(error);
}

static void on_registered(grpc_outcome *outcome, void *context)
{
    membership *self = context;
    self->trainers->core->holds--;
    if (self->next_registration_ns != 0) {
        self->next_registration_ns =
            clock_monotonic_ns() +
            (outcome->code == GRPC_UNAVAILABLE ? REGISTER_RETRY_NS : REGISTER_EVERY_NS);
    }
}

void membership_poll(membership *self, int64_t now_ns)
{
    agent_core *core = self->trainers->core;
    if (!core->place.registers || core->place.chief.port == 0 ||
        now_ns < self->next_registration_ns) {
        return;
    }
    self->next_registration_ns = now_ns + REGISTER_EVERY_NS;
    buffer query = {0};
    query_add(&query, "name", node_name(self));
    query_add_int(&query, "port", core->profiler_address.port);
    grpc_request request = {.address = core->place.chief,
                            .path = RPC_REGISTER,
                            .token = core->place.token,
                            .message = buffer_span(&query),
                            .timeout_ns = GRPC_SILENCE_SECONDS * NS_PER_SECOND,
                            .done = on_registered,
                            .context = self};
    core->holds += grpc_client_call(core->loop, &request, NULL) == STEPSCOPE_OK;
    buffer_release(&query);
}

static bool read_node(const grpc_call *call, cluster_node *node)
{
    int64_t port = query_get_int(grpc_call_request(call), "port");
    *node = (cluster_node){.address = *grpc_call_peer(call)};
    node->address.port = (uint16_t)port;
    query_get_text(grpc_call_request(call), "name", node->name, sizeof node->name);
    bool is_whole = port > 0 && port <= UINT16_MAX && node->name[0] != '\0';
    worker_name_clean(node->name);
    return is_whole;
}

void membership_serve_register(membership *self, grpc_call *call)
{
    const agent_core *core = self->trainers->core;
    cluster_node node;
    if (!read_node(call, &node)) {
        grpc_call_fail(call, GRPC_INVALID_ARGUMENT, "a registration needs a name and a port");
        return;
    }
    /* A restarted node keeps its name, and one that gained a lower rank keeps its address. */
    size_t kept = 0;
    for (size_t i = 0; i < self->registered.count; i++) {
        const cluster_node *known = &self->registered.items[i];
        if (strcmp(known->name, node.name) != 0 && !address_equal(&known->address, &node.address)) {
            self->registered.items[kept++] = *known;
        }
    }
    self->registered.count = kept;
    size_t room = (size_t)MIN_OF(core->place.world_size, CLUSTER_MAX_NODES);
    if (!core->place.is_chief || 1 + core->place.peers.count + kept >= room) {
        grpc_call_fail(call, GRPC_PERMISSION_DENIED, "this job expects no further node");
    } else if (!array_push(&self->registered, node)) {
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    } else {
        grpc_call_reply(call, &(buffer){0});
    }
}
