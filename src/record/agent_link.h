/* Finding, starting and greeting this node's agent. */
#pragma once

#include "record/descriptor.h"
#include "ring/control.h"

/* Sends `hello` with the shared memory, and replaces it with the agent's welcome. */
stepscope_status agent_link_open(held_descriptor *link, const char *program, int memory,
                                 control_message *hello, stepscope_error *error);

/* Adds the variables in which the workers of one node differ. */
void agent_link_add_rank(control_message *hello);
