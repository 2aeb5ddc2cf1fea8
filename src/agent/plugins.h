/* The plugins that a trainer can ask for, with the lifecycle of Vertex AI's Cloud Profiler. */
#pragma once

#include "agent/agent.h"

typedef struct plugin_route {
    const char *path; /* Below /<route_prefix>. */
    void (*serve)(agent *owner, struct evhttp_request *request);
} plugin_route;

typedef struct plugin {
    const char *name;
    stepscope_status (*can_initialize)(const char *name, bool hosts_plugins,
                                       stepscope_error *error);
    stepscope_status (*setup)(agent *owner, stepscope_error *error); /* On every node. */
    bool (*post_setup_check)(const agent *owner); /* Whether this node serves the routes. */
    const char *route_prefix;
    const plugin_route *routes; /* Ends with a NULL path. */
} plugin;

/* Checks the plugin for a joining trainer, and sets it up if this is the first. */
stepscope_status plugin_initialize(agent *owner, const char *name, bool hosts_plugins,
                                   stepscope_error *error);
