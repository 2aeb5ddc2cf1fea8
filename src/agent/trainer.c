#include "agent/trainer.h"

#include "agent/own_capture.h"
#include "agent/process_exit.h"
#include "agent/triggers.h"
#include "base/text.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_HOSTED_PLUGINS = 64, MESSAGES_AT_ONCE = 64 };

static void disconnect(trainer *self)
{
    struct event **events[] = {&self->link_event, &self->watch_event};
    int *descriptors[] = {&self->link, &self->watch};
    for (size_t i = 0; i < ARRAY_COUNT(events); i++) {
        if (*events[i] != NULL) {
            event_free(*events[i]);
        }
        if (*descriptors[i] >= 0) {
            close(*descriptors[i]);
        }
        *events[i] = NULL;
        *descriptors[i] = -1;
    }
}

trainer *trainer_retain(trainer *self)
{
    self->references++;
    return self;
}

void trainer_release(trainer *self)
{
    if (self == NULL || --self->references > 0) {
        return;
    }
    disconnect(self);
    segment_view_release(&self->view);
    step_history_release(&self->history);
    free(self->plugins.items);
    free(self);
}

void trainer_update(trainer *self)
{
    tick_clock_update(&self->clock);
    step_history *history = &self->history;
    step_history_update(history, &self->view, triggers_observe_step, self);
    if (self->state == TRAINER_RUNNING) {
        atomic_fetch_add(&self->view.header->agent_beats, 1);
        int step_thread =
            history->count == 0
                ? self->pid
                : (int)label_tid(step_history_at(history, history->count - 1)->record.label);
        host_samples_update(&self->samples, step_thread, self->clock.latest.ticks);
    }
}

const hosted_plugin *trainer_recorder(const trainer *self)
{
    for (size_t i = 0; i < self->plugins.count; i++) {
        if (self->plugins.items[i].records) {
            return &self->plugins.items[i];
        }
    }
    return NULL;
}

double trainer_ms(const trainer *self, double ticks)
{
    return ticks * self->clock.ns_per_tick / NS_PER_MS;
}

int64_t trainer_quiet_ns(const trainer *self)
{
    uint64_t since = MAX_OF(self->history.latest_end_ticks, self->joined_ticks);
    uint64_t now = self->clock.latest.ticks;
    return now > since ? (int64_t)((double)(now - since) * self->clock.ns_per_tick) : 0;
}

void trainer_begin_question(trainer *self, trainer_listener *listener, const char *type,
                            control_message *message)
{
    listener->id = ++self->last_id;
    LIST_INSERT_HEAD(&self->listeners, listener, siblings);
    control_begin(message, type);
    control_add_int(message, "id", listener->id);
}

void trainer_stop_listening(trainer_listener *listener)
{
    if (listener->id != 0) {
        LIST_REMOVE(listener, siblings);
        listener->id = 0;
    }
}

bool trainer_send(trainer *self, const control_message *message)
{
    return self->link >= 0 && control_send(self->link, message, -1) == STEPSCOPE_OK;
}

static void add_plugin(trainer *self, const control_message *message)
{
    hosted_plugin plugin = {.records = control_get_int(message, "records", 0) != 0};
    text_copy(plugin.name, sizeof plugin.name, span_of(control_get(message, "name", "")));
    text_copy(plugin.routes, sizeof plugin.routes, span_of(control_get(message, "routes", "")));
    for (size_t i = 0; i < self->plugins.count; i++) {
        if (strcmp(self->plugins.items[i].name, plugin.name) == 0) {
            self->plugins.items[i] = plugin;
            return;
        }
    }
    if (self->plugins.count < MAX_HOSTED_PLUGINS) {
        (void)array_push(&self->plugins, plugin);
    }
}

static void dispatch(trainer *self, const control_message *message)
{
    if (control_is(message, "plugin")) {
        add_plugin(self, message);
    } else if (control_is(message, "capture")) {
        own_capture_begin(self, message);
    } else if (control_is(message, "finish")) {
        own_capture_finish(self);
    } else {
        int64_t id = control_get_int(message, "id", 0);
        trainer_listener *listener = LIST_FIRST(&self->listeners);
        while (listener != NULL && listener->id != id) {
            listener = LIST_NEXT(listener, siblings);
        }
        if (listener != NULL) {
            listener->hear(listener->context, message);
        }
    }
}

/* Ctrl-C is no death, and neither is an exit that skipped the handlers, or an exec. */
static trainer_state find_out_fate(trainer *self)
{
    int number = 0;
    process_fate fate = atomic_load(&self->view.header->has_left)
                            ? PROCESS_EXITED
                            : process_read_fate(self->pid, self->watch, &number);
    if (fate == PROCESS_VANISHED) {
        snprintf(self->cause_of_death, sizeof self->cause_of_death, "ended abruptly");
    } else if (fate == PROCESS_SIGNALLED && number != SIGINT) {
        snprintf(self->cause_of_death, sizeof self->cause_of_death, "died of signal %d (%s)%s",
                 number, strsignal(number),
                 number == SIGKILL ? ", perhaps for want of memory" : "");
    }
    return self->cause_of_death[0] != '\0' ? TRAINER_DIED : TRAINER_EXITED;
}

static void depart(trainer *self)
{
    self->state = find_out_fate(self);
    self->departed_ns = clock_monotonic_ns();
    disconnect(self);
    trainer_update(self);
    for (trainer_listener *listener = NULL; (listener = LIST_FIRST(&self->listeners)) != NULL;) {
        trainer_stop_listening(listener);
        listener->hear(listener->context, NULL);
    }
    if (self->state == TRAINER_DIED) {
        triggers_report_death(self);
    }
}

static void on_activity(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    trainer *self = context;
    control_message message;
    stepscope_status status = STEPSCOPE_OK;
    for (int count = 0; count < MESSAGES_AT_ONCE && status == STEPSCOPE_OK; count++) {
        status = control_receive(self->link, &message, NULL);
        if (status == STEPSCOPE_OK) {
            dispatch(self, &message);
        }
    }
    if (status == STEPSCOPE_UNAVAILABLE ||
        (status == STEPSCOPE_BUSY && descriptor == self->watch)) {
        depart(self);
    }
}

static bool watch_descriptor(trainer *self, int descriptor, struct event **out)
{
    *out = event_new(net_loop_base(self->agent->loop), descriptor, EV_READ | EV_PERSIST,
                     on_activity, self);
    return *out != NULL && event_add(*out, NULL) == 0;
}

stepscope_status trainer_join(agent *owner, const trainer_arrival *arrival, trainer **out,
                              stepscope_error *error)
{
    trainer *self = calloc(1, sizeof *self);
    if (self == NULL) {
        close(arrival->memory);
        return error_no_memory(error);
    }
    self->agent = owner;
    self->references = 1;
    self->pid = arrival->pid;
    self->link = -1;
    self->watch = process_watch(arrival->pid);
    self->hosts_plugins = arrival->hosts_plugins;
    text_copy(self->name, sizeof self->name, span_of(arrival->name));
    stepscope_status status = segment_view_open(&self->view, arrival->memory, error);
    if (status == STEPSCOPE_OK &&
        (!step_history_init(&self->history) ||
         !watch_descriptor(self, arrival->link, &self->link_event) ||
         (self->watch >= 0 && !watch_descriptor(self, self->watch, &self->watch_event)))) {
        status = error_no_memory(error);
    }
    if (status != STEPSCOPE_OK) {
        trainer_release(self);
        return status;
    }
    self->link = arrival->link;
    tick_clock_start(&self->clock, self->view.tick_source);
    self->joined_ticks = self->clock.latest.ticks;
    host_samples_init(&self->samples, self->pid);
    TAILQ_INSERT_TAIL(&owner->trainers, self, siblings);
    *out = self;
    return STEPSCOPE_OK;
}
