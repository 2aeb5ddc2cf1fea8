/* The Unix socket on which trainers join, and commands on this machine find the job. */
#pragma once

#include "agent/agent.h"

typedef struct control_server control_server;

stepscope_status control_server_new(agent *owner, int listener, control_server **out,
                                    stepscope_error *error);
void control_server_free(control_server *server);

/* Whether any process has asked to join, welcome or not. */
bool control_server_has_been_greeted(const control_server *server);
