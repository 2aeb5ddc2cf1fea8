/* What the routes and methods act on. Each gets this as its context. */
#pragma once

#include "agent/journal/journal.h"
#include "agent/trigger/trigger_capture.h"
#include "net/http_server.h"

typedef struct agent_api {
    agent_core *core;
    trainer_list *trainers;
    node_captures *node;
    job_captures *job;
    trigger_captures *triggers;
    journal *journal;

    grpc_server *grpc;
    http_server *http; /* Only on the chief. */
    const struct http_route *routes;
    int64_t continuous_since_ns;
    LIST_HEAD(, held_capture) held_captures;
} agent_api;

typedef struct http_route {
    const char *path; /* NULL in the last, which serves whatever no other does. */
    void (*serve)(agent_api *api, struct evhttp_request *request);
} http_route;
