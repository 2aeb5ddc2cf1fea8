/* This node's trainers, in order of arrival and with those that left lately, and their names.
 *
 * A trainer is named for its rank. Its launcher's variables give that when it joins, and its
 * framework's process group may correct it later. One that nothing gives a rank is taken for rank
 * 0, and yields that name to the real one. */
#pragma once

#include "agent/process/trainer.h"

typedef struct trainer_list {
    agent_core *core;
    TAILQ_HEAD(, trainer) items;
} trainer_list;

#define FOR_EACH_TRAINER(each, list)                                                               \
    for (trainer * (each) = TAILQ_FIRST(&(list)->items); (each) != NULL;                           \
         (each) = TAILQ_NEXT(each, siblings))

void trainer_list_init(trainer_list *self, agent_core *core);
void trainer_list_release(trainer_list *self);

/* Names it from its `hello`, and takes a reference of its own. */
stepscope_status trainer_list_add(trainer_list *self, trainer *arrival,
                                  const control_message *hello, stepscope_error *error);

/* Polls each, and forgets those that left a while ago. Returns whether any process is left. */
bool trainer_list_poll(trainer_list *self);

/* The whole job was suspended until now, and this agent with it. */
void trainer_list_note_resumed(trainer_list *self);

/* A running one, or NULL. 0 finds any. */
trainer *trainer_list_find_running(const trainer_list *self, int pid);

int trainer_list_world_size(const trainer_list *self);

/* One that only started the ranks is no worker. */
bool trainer_is_launcher(const trainer *candidate);

/* Whether a later one has its name, as after a restart. */
bool trainer_is_superseded(const trainer *candidate);
