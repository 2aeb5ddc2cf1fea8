/* The agent: one process for each node, which owns the ports, reads the rings and writes files, so
 * that the trainers need not. Everything runs on one loop unless it says otherwise. */
#pragma once

#include "agent/trigger_settings.h"
#include "cluster/cluster.h"
#include "net/grpc_server.h"
#include "net/http_server.h"

#include <sys/queue.h>

typedef struct agent {
    net_loop *loop;
    cluster place;
    buffer notice; /* Warnings that the next trainer to join is to print. */
    char *scratch;

    struct control_server *control;
    TAILQ_HEAD(, trainer) trainers; /* In order of arrival, with those that left lately. */
    int64_t idle_since_ns;
    int64_t terminated_ns;
    size_t holds; /* Pieces of work that must end before the process may. */

    const struct plugin *plugin; /* NULL until the first trainer has set it up. */
    grpc_server *grpc;
    net_address profiler_address; /* As this machine dials it. */
    http_server *http;
    net_address http_address;

    LIST_HEAD(, recording) recordings;
    int64_t continuous_since_ns;
    LIST_HEAD(, job_capture) captures;
    LIST_HEAD(, held_capture) held_captures;
    ARRAY_OF(cluster_node) registered;
    int64_t next_registration_ns;
    int64_t next_upload_ns; /* 0 when nothing waits to be sent. */

    trigger_settings triggers;
    trigger_limiter raised;   /* By this node. */
    trigger_limiter admitted; /* By the chief, from any node. */
    int64_t death_admitted_ns;
    uint64_t triggered_bytes;

    net_timer tick;
} agent;

/* Serves the control socket `listener` until the last trainer has left and all work is done. */
stepscope_status agent_run(int listener, stepscope_error *error);

void agent_add_notice(agent *self, const char *format, ...) PRINTF_LIKE(2);

/* A new private folder, for the caller to remove and free; or NULL. */
char *agent_make_scratch(agent *self, stepscope_error *error);
