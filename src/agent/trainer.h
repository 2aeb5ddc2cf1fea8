/* One training process, as its agent sees it. */
#pragma once

#include "agent/agent.h"
#include "agent/host_samples.h"
#include "agent/step_history.h"
#include "ring/control.h"

typedef enum trainer_state { TRAINER_RUNNING, TRAINER_EXITED, TRAINER_DIED } trainer_state;

/* A plugin that lives in the trainer's Python. */
typedef struct hosted_plugin {
    char name[64];
    char routes[2048]; /* A comma list. */
    bool records;
} hosted_plugin;

/* Hears the messages that carry its id, and a NULL message when the trainer departs. */
typedef struct trainer_listener {
    int64_t id; /* 0 while it is not listening. */
    void (*hear)(void *context, const control_message *message);
    void *context;
    LIST_ENTRY(trainer_listener) siblings;
} trainer_listener;

typedef struct trainer {
    agent *agent;
    int references;
    char name[CLUSTER_NAME_CAPACITY];
    int pid;
    int link;
    int watch;
    struct event *link_event;
    struct event *watch_event;

    trainer_state state;
    int64_t departed_ns;
    char cause_of_death[96];

    segment_view view;
    tick_clock clock;
    uint64_t joined_ticks;
    step_history history;
    host_samples samples;

    bool hosts_plugins;
    ARRAY_OF(hosted_plugin) plugins;
    LIST_HEAD(, trainer_listener) listeners;
    int64_t last_id;

    bool is_recording;
    uint64_t disturbed_until_ticks; /* A framework's profiler pauses the steps around a capture. */
    struct own_capture *own_capture;
    uint64_t hang_reported_count; /* The step count at which a hang was last reported. */
    int64_t saved_for_a_death_ns;
    TAILQ_ENTRY(trainer) siblings;
} trainer;

typedef struct trainer_arrival {
    const char *name;
    int pid;
    int link;   /* Owned on success. */
    int memory; /* Owned in either case. */
    bool hosts_plugins;
} trainer_arrival;

/* Adds it to the agent's list, which holds the first reference. */
stepscope_status trainer_join(agent *owner, const trainer_arrival *arrival, trainer **out,
                              stepscope_error *error);
trainer *trainer_retain(trainer *self);
void trainer_release(trainer *self);

/* Brings the clock, the history and the samples up to date. */
void trainer_update(trainer *self);

/* The plugin that records the framework, or NULL. */
const hosted_plugin *trainer_recorder(const trainer *self);

double trainer_ms(const trainer *self, double ticks);

/* Since the last step ended, or since it joined. */
int64_t trainer_quiet_ns(const trainer *self);

/* Gives the listener an id, and begins `message` with that type and id. */
void trainer_begin_question(trainer *self, trainer_listener *listener, const char *type,
                            control_message *message);
void trainer_stop_listening(trainer_listener *listener);
bool trainer_send(trainer *self, const control_message *message);
