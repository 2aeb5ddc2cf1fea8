/* The dashboard's HTTP server. docs/dashboard.md lists its routes and its rules of access. */
#pragma once

#include "server/dashboard.h"

/* Serves on `listener`, which it owns, until SIGINT or SIGTERM, or the end of `lifeline` if that
 * is a descriptor. */
stepscope_status dashboard_serve(const dashboard_options *options, int listener, int lifeline,
                                 stepscope_error *error);
