/* What every layer of the agent shares: the loop, its place in the job, and the count of work that
 * keeps the process alive. Everything runs on that one loop unless it says otherwise. */
#pragma once

#include "cluster/cluster.h"
#include "net/loop.h"

typedef struct agent_core {
    net_loop *loop;
    cluster place;
    net_address profiler_address; /* As this machine dials them. A port is 0 until it is open. */
    net_address http_address;
    buffer notice; /* Warnings that the next trainer to join is to print. */
    size_t holds;  /* Pieces of work that must end before the process may. */
    char *folder;
} agent_core;

/* `environment` is like `environ`. Release it on failure too. */
stepscope_status core_init(agent_core *self, const char *const *environment,
                           stepscope_error *error);
void core_release(agent_core *self);

void core_add_notice(agent_core *self, const char *format, ...) PRINTF_LIKE(2);

/* A new private folder, or NULL. */
char *core_make_folder(agent_core *self, stepscope_error *error);

/* Removes a temporary folder, off the loop, and frees `path`, which may be NULL. */
void core_remove_folder(agent_core *self, char *path);
