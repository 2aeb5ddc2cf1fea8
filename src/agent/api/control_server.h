/* The Unix sockets on which trainers join, and commands on this machine find the job. */
#pragma once

#include "agent/process/trainer_list.h"

typedef struct control_server control_server;

/* Readies the agent for a trainer that has its link, and is not yet in the list. */
typedef stepscope_status control_admit(trainer *arrival, const control_message *hello,
                                       void *context, stepscope_error *error);

stepscope_status control_server_new(trainer_list *trainers, int listener, control_admit *admit,
                                    void *context, control_server **out, stepscope_error *error);

void control_server_free(control_server *server);

/* Whether any process has asked to join, welcome or not. */
bool control_server_has_been_greeted(const control_server *server);
