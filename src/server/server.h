/* The dashboard's HTTP server. docs/dashboard.md lists its routes and its rules of access. */
#pragma once

#include "net/loop.h"

/* The text must outlive the server. */
typedef struct dashboard_options {
    const char *logdir;
    const char *path_prefix;   /* "" or "/a/b". */
    const char *token;         /* Whoever has it is trusted. May be NULL. */
    bool requires_token;       /* Nobody else is served. */
    const char *allowed_hosts; /* A comma list of names beside loopback's, or "*". */
} dashboard_options;

typedef struct dashboard dashboard;

/* Serves on `listener`, which it owns, until SIGINT or SIGTERM, or the end of `lifeline` if that
 * is a descriptor. */
stepscope_status dashboard_serve(const dashboard_options *options, int listener, int lifeline,
                                 stepscope_error *error);
