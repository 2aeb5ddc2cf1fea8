/* One training process, as its agent sees it.
 *
 *     RUNNING --its exit handlers begin--> EXITING --it ends--> EXITED or DIED
 *
 * A trainer that runs our library has a link: its rings, and a socket for messages. One without is
 * watched all the same, and has no steps. The layers above learn what it does as its observers. */
#pragma once

#include "agent/core/core.h"
#include "agent/process/device_pace.h"
#include "agent/process/ending.h"
#include "agent/process/throughput.h"
#include "capture/request.h"
#include "ring/control.h"

#include <sys/queue.h>

typedef enum trainer_state {
    TRAINER_RUNNING,
    TRAINER_EXITING,
    TRAINER_EXITED,
    TRAINER_DIED
} trainer_state;

/* A stepscope.Plugin in the trainer: a framework's, or the user's own. */
typedef struct python_plugin {
    char name[64];
    char routes[2048]; /* A comma list. */
    bool records;
} python_plugin;

/* Each may be NULL. `context` is the one that was given to trainer_observe(). */
typedef struct trainer_observer {
    void (*on_poll)(void *context); /* Ten times a second, while it runs. */
    step_observer *on_step;
    step_observer *on_paced_step; /* Later, when the device has done it. See device_pace.h. */
    void (*on_message)(void *context, const control_message *message); /* That answers nothing. */
    void (*on_listener)(void *context, int socket); /* Which the observer must duplicate to keep. */
    void (*on_failure)(void *context);              /* Once, maybe before the process has ended. */
    void (*on_exit)(void *context);                 /* Once, when it stops running. */
    void (*release)(void *context);
} trainer_observer;

typedef struct trainer_observation {
    const trainer_observer *observer;
    void *context;
} trainer_observation;

/* Hears the messages that carry its id, and a NULL message when the trainer stops running. */
typedef struct trainer_question {
    int64_t id; /* 0 while no answer is awaited. */
    void (*hear)(void *context, const control_message *message);
    void *context;
    LIST_ENTRY(trainer_question) siblings;
} trainer_question;

/* When a capture that a trigger asked for last took this trainer. */
typedef struct saved_mark {
    int64_t monotonic_ns; /* 0 if none has. */
    uint64_t step_count;
} saved_mark;

typedef struct trainer {
    agent_core *core;
    int references;
    int pid;
    trainer_state state;
    int64_t departed_ns;
    ARRAY_OF(trainer_observation) observations;
    int watch;
    struct event *watch_event;

    /* Kept by the list. */
    char name[CLUSTER_NAME_CAPACITY];
    int world_size;    /* 1 if nothing says that it has a rank. */
    bool has_suffix;   /* Another had its name. */
    bool is_displaced; /* It was taken for rank 0, until the real one came. */
    TAILQ_ENTRY(trainer) siblings;

    int link;
    struct event *link_event;
    segment_view view;
    bool is_python;
    ARRAY_OF(python_plugin) plugins;
    LIST_HEAD(, trainer_question) questions;
    int64_t last_question_id;

    tick_clock clock;
    uint64_t joined_ticks;
    uint64_t resumed_ticks; /* When it was last seen suspended. */
    bool is_suspended;
    step_history history;
    device_pace paced;
    throughput throughput;

    last_words words;
    worker_failure failure; /* Of kind FAILURE_NONE while it runs, unless its script has failed. */

    /* Kept by the captures. */
    bool is_recording;
    uint64_t disturbed_until_ticks; /* A framework's profiler pauses the steps around a capture. */
    saved_mark saved[TRIGGER_KIND_COUNT];
    bool is_failure_saved;
    bool is_cause_saved; /* The death that it was saved for was more than a lost peer. */
} trainer;

/* The caller holds the first reference. NULL if memory runs out. */
trainer *trainer_watch(agent_core *core, int pid);

/* It keeps copies of both descriptors. */
stepscope_status trainer_link(trainer *self, int socket, int memory, bool is_python,
                              stepscope_error *error);

static inline bool trainer_has_rings(const trainer *self)
{
    return self->view.header != NULL;
}

trainer *trainer_retain(trainer *self);
void trainer_release(trainer *self);

/* False if memory runs out, and `context` is then released. */
bool trainer_observe(trainer *self, const trainer_observer *observer, void *context);
void *trainer_context_of(const trainer *self, const trainer_observer *observer);

/* Brings the clock and the history up to date. */
void trainer_update(trainer *self);
void trainer_poll(trainer *self);

/* The plugin that records the framework, or NULL. */
const python_plugin *trainer_recorder(const trainer *self);

double trainer_ms(const trainer *self, double ticks);

/* Since the last step ended, or since it joined. */
int64_t trainer_quiet_ns(const trainer *self);

/* The thread that took the last step, or else the first. */
int trainer_step_thread(const trainer *self);

/* The median of the slowest series; 0 before any step. */
int64_t trainer_usual_step_ns(const trainer *self);

/* Its failure, or the exception that it is unwinding from. */
worker_failure trainer_present_failure(const trainer *self);

/* Gives the question an id, and begins `message` with that type and id. */
void trainer_begin_question(trainer *self, trainer_question *question, const char *type,
                            control_message *message);
void trainer_forget_question(trainer_question *question);
bool trainer_send(trainer *self, const control_message *message);
