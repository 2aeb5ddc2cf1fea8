/* Finding, starting and greeting this node's agent.
 *
 * Processes share an agent when they agree on their launcher's variables, whose hash names its
 * socket. But a script may itself be the launcher, and set MASTER_ADDR only after it has joined. So
 * an agent also listens under names that its trainers hand to it: one for the children of such a
 * script, and one for a process group that is formed later. */
#pragma once

#include "record/descriptor.h"
#include "record/python_channel.h"
#include "ring/control.h"

typedef struct agent_link {
    held_descriptor socket;
    bool is_settled; /* It has found its job's agent, and will not move. */
} agent_link;

/* Sends `hello` with the shared memory, and replaces it with the agent's welcome. */
stepscope_status agent_link_open(agent_link *link, const char *program, const char *group_address,
                                 int memory, control_message *hello, stepscope_error *error);

/* Makes the present agent the group's, or moves to the one that is. Returns whether it moved. */
bool agent_link_join_group(agent_link *link, const stepscope_group *group, int memory,
                           control_message *hello);

/* Adds the variables in which the workers of one node differ. */
void agent_link_add_rank(control_message *hello);

/* Adds where the process group's rank 0 runs, as cluster/group.h takes it. */
void agent_link_add_coordinator(control_message *message, const char *group_address);
