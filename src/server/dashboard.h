/* A running dashboard: its options, and the state that its calls share. */
#pragma once

#include "net/loop.h"
#include "server/capture_log.h"
#include "server/runs.h"

/* The text must outlive the server. */
typedef struct dashboard_options {
    const char *logdir;
    const char *path_prefix;   /* "" or "/a/b". */
    const char *token;         /* Whoever has it is trusted. May be NULL. */
    bool requires_token;       /* Nobody else is served. */
    const char *allowed_hosts; /* A comma list of names beside loopback's, or "*". */
} dashboard_options;

typedef struct dashboard {
    dashboard_options options;
    run_cache runs;
    capture_log captures;
    atomic_bool is_capturing;
    atomic_bool stops_capture;
    net_loop *loop;
    size_t call_count; /* This and the next are touched only on the loop. */
    bool is_ending;
} dashboard;
