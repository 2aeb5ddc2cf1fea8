#include "agent/process/trainer.h"

#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_PYTHON_PLUGINS = 64, MESSAGES_AT_ONCE = 64 };

/* Asking whether it is suspended costs a read of /proc, which a job that steps is spared. */
#define QUIET_ENOUGH_NS (50 * NS_PER_MS)

#define TELL_OBSERVERS(self, event, ...)                                                           \
    for (size_t each_ = 0; each_ < (self)->observations.count; each_++) {                          \
        trainer_observation told_ = (self)->observations.items[each_];                             \
        if (told_.observer->event != NULL) {                                                       \
            told_.observer->event(told_.context, ##__VA_ARGS__);                                   \
        }                                                                                          \
    }

static void stop_watching(int *descriptor, struct event **event)
{
    if (*event != NULL) {
        event_free(*event);
    }
    if (*descriptor >= 0) {
        close(*descriptor);
    }
    *event = NULL;
    *descriptor = -1;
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
    TELL_OBSERVERS(self, release)
    stop_watching(&self->link, &self->link_event);
    stop_watching(&self->watch, &self->watch_event);
    segment_view_release(&self->view);
    step_history_release(&self->history);
    free(self->observations.items);
    free(self->plugins.items);
    free(self);
}

bool trainer_observe(trainer *self, const trainer_observer *observer, void *context)
{
    bool is_added = array_push(&self->observations, (trainer_observation){observer, context});
    if (!is_added && observer->release != NULL) {
        observer->release(context);
    }
    return is_added;
}

void *trainer_context_of(const trainer *self, const trainer_observer *observer)
{
    for (size_t i = 0; i < self->observations.count; i++) {
        if (self->observations.items[i].observer == observer) {
            return self->observations.items[i].context;
        }
    }
    return NULL;
}

static void on_step(void *context, history_step *step, step_series *series)
{
    trainer *self = context;
    step->is_disturbed = step->record.start < self->disturbed_until_ticks;
    TELL_OBSERVERS(self, on_step, step, series)
}

static void on_paced_step(void *context, history_step *step, step_series *series)
{
    TELL_OBSERVERS((trainer *)context, on_paced_step, step, series)
}

void trainer_update(trainer *self)
{
    tick_clock_update(&self->clock);
    if (trainer_has_rings(self)) {
        step_history_update(&self->history, &self->view, on_step, self);
        device_pace_update(&self->paced, &self->history, self->clock.ns_per_tick,
                           self->state != TRAINER_RUNNING, on_paced_step, self);
    }
}

const python_plugin *trainer_recorder(const trainer *self)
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

int trainer_step_thread(const trainer *self)
{
    const step_history *history = &self->history;
    return history->count == 0
               ? self->pid
               : (int)label_tid(step_history_at(history, history->count - 1)->record.label);
}

int64_t trainer_usual_step_ns(const trainer *self)
{
    uint64_t slowest = 0;
    for (size_t i = 0; i < self->history.series_count; i++) {
        uint64_t usual = step_series_percentile(&self->history.series[i], 50);
        slowest = MAX_OF(slowest, usual);
    }
    return (int64_t)MIN_OF((double)slowest * self->clock.ns_per_tick,
                           (double)CAPTURE_MAX_LAST_MS * NS_PER_MS);
}

/* Words count no longer once it has trained on. */
static const last_words *standing_words(const trainer *self)
{
    static const last_words NONE;
    const step_history *history = &self->history;
    if (history->count == 0) {
        return &self->words;
    }
    uint64_t start = step_history_at(history, history->count - 1)->record.start;
    return tick_clock_unix_ns(&self->clock, start) > self->words.failure.unix_ns ? &NONE
                                                                                 : &self->words;
}

worker_failure trainer_present_failure(const trainer *self)
{
    const last_words *words = standing_words(self);
    return self->failure.kind == FAILURE_NONE && self->state <= TRAINER_EXITING &&
                   words->kind == WORDS_EXCEPTION
               ? words->failure
               : self->failure;
}

void trainer_begin_question(trainer *self, trainer_question *question, const char *type,
                            control_message *message)
{
    question->id = ++self->last_question_id;
    LIST_INSERT_HEAD(&self->questions, question, siblings);
    control_begin(message, type);
    control_add_int(message, "id", question->id);
}

void trainer_forget_question(trainer_question *question)
{
    if (question->id != 0) {
        LIST_REMOVE(question, siblings);
        question->id = 0;
    }
}

bool trainer_send(trainer *self, const control_message *message)
{
    return self->link >= 0 && control_send(self->link, message, -1) == STEPSCOPE_OK;
}

static void add_plugin(trainer *self, const control_message *message)
{
    python_plugin plugin = {.records = control_get_int(message, "records", 0) != 0};
    text_copy(plugin.name, sizeof plugin.name, span_of(control_get(message, "name", "")));
    text_copy(plugin.routes, sizeof plugin.routes, span_of(control_get(message, "routes", "")));
    for (size_t i = 0; i < self->plugins.count; i++) {
        if (strcmp(self->plugins.items[i].name, plugin.name) == 0) {
            self->plugins.items[i] = plugin;
            return;
        }
    }
    if (self->plugins.count < MAX_PYTHON_PLUGINS) {
        (void)array_push(&self->plugins, plugin);
    }
}

static bool has_failed(const trainer *self)
{
    return self->failure.kind != FAILURE_NONE && self->failure.kind != FAILURE_LEFT;
}

static void fail(trainer *self, const worker_failure *failure)
{
    if (has_failed(self)) {
        return;
    }
    self->failure = *failure;
    if (has_failed(self)) {
        TELL_OBSERVERS(self, on_failure)
    }
}

static void hear_last_words(trainer *self, const control_message *message)
{
    trainer_update(self);
    self->words = last_words_read(standing_words(self), message);
    if (control_get_int(message, "fatal", 0) != 0 && self->words.kind == WORDS_EXCEPTION) {
        fail(self, &self->words.failure);
    }
}

static void dispatch(trainer *self, const control_message *message, int descriptor)
{
    /* The script numbers its own captures. */
    bool is_unasked = control_is(message, "capture") || control_is(message, "finish");
    int64_t id = is_unasked ? 0 : control_get_int(message, "id", 0);
    if (control_is(message, "plugin")) {
        add_plugin(self, message);
    } else if (control_is(message, "failure")) {
        hear_last_words(self, message);
    } else if (control_is(message, "rate")) {
        throughput_hear(&self->throughput, message);
    } else if (control_is(message, "listen") && descriptor >= 0) {
        TELL_OBSERVERS(self, on_listener, descriptor)
    } else if (id == 0) {
        TELL_OBSERVERS(self, on_message, message)
    } else {
        trainer_question *question = LIST_FIRST(&self->questions);
        while (question != NULL && question->id != id) {
            question = LIST_NEXT(question, siblings);
        }
        if (question != NULL) {
            question->hear(question->context, message);
        }
    }
}

static uint32_t leaving_of(const trainer *self)
{
    return trainer_has_rings(self) ? atomic_load(&self->view.header->leaving) : LEAVING_NOT;
}

static void look_for_end(trainer *self)
{
    uint32_t how = leaving_of(self);
    process_end end = process_read_end(self->pid, self->watch);
    if (end.fate == PROCESS_ALIVE && how >= LEAVING_TO_EXIT) {
        return;
    }
    if (end.fate == PROCESS_VANISHED && how >= LEAVING_EXITED) {
        end = (process_end){PROCESS_EXITED, (int)((how - LEAVING_EXITED) & 0xff)};
    }
    stop_watching(&self->watch, &self->watch_event);
    /* One that lives on has run another program, closed our socket, or moved to another agent. */
    bool is_our_business = how != LEAVING_ASKED && end.fate != PROCESS_ALIVE;
    int64_t unix_ns = self->departed_ns + self->clock.unix_minus_monotonic_ns;
    worker_failure failure =
        is_our_business ? ending_judge(end, standing_words(self), unix_ns) : (worker_failure){0};
    fail(self, &failure);
    self->state = has_failed(self) ? TRAINER_DIED : TRAINER_EXITED;
}

static void depart(trainer *self)
{
    self->state = TRAINER_EXITING;
    self->departed_ns = clock_monotonic_ns();
    stop_watching(&self->link, &self->link_event);
    trainer_update(self);
    look_for_end(self);
    for (trainer_question *question = NULL; (question = LIST_FIRST(&self->questions)) != NULL;) {
        trainer_forget_question(question);
        question->hear(question->context, NULL);
    }
    TELL_OBSERVERS(self, on_exit)
}

static void on_activity(evutil_socket_t ready, short what, void *context)
{
    (void)what;
    trainer *self = context;
    if (self->state == TRAINER_EXITING) {
        look_for_end(self);
        return;
    }
    control_message message;
    stepscope_status status = self->link >= 0 ? STEPSCOPE_OK : STEPSCOPE_UNAVAILABLE;
    for (int count = 0; count < MESSAGES_AT_ONCE && status == STEPSCOPE_OK; count++) {
        int descriptor = -1;
        status = control_receive(self->link, &message, &descriptor);
        if (status == STEPSCOPE_OK) {
            dispatch(self, &message, descriptor);
        }
        if (descriptor >= 0) {
            close(descriptor);
        }
    }
    if (status == STEPSCOPE_UNAVAILABLE || (status == STEPSCOPE_BUSY && ready == self->watch)) {
        depart(self);
    }
}

void trainer_poll(trainer *self)
{
    if (self->state == TRAINER_EXITING) {
        look_for_end(self);
    }
    if (self->state != TRAINER_RUNNING) {
        return;
    }
    if (self->link < 0 && self->watch < 0 &&
        process_read_end(self->pid, -1).fate != PROCESS_ALIVE) {
        depart(self);
        return;
    }
    trainer_update(self);
    if (trainer_has_rings(self)) {
        atomic_fetch_add(&self->view.header->agent_beats, 1);
    }
    self->is_suspended = trainer_quiet_ns(self) > QUIET_ENOUGH_NS && process_is_stopped(self->pid);
    self->resumed_ticks = self->is_suspended ? self->clock.latest.ticks : self->resumed_ticks;
    TELL_OBSERVERS(self, on_poll)
}

static bool watch_descriptor(trainer *self, int descriptor, struct event **out)
{
    *out = event_new(net_loop_base(self->core->loop), descriptor, EV_READ | EV_PERSIST, on_activity,
                     self);
    return *out != NULL && event_add(*out, NULL) == 0;
}

static void start_clock(trainer *self, tick_source source)
{
    tick_clock_start(&self->clock, source);
    self->joined_ticks = self->clock.latest.ticks;
}

trainer *trainer_watch(agent_core *core, int pid)
{
    trainer *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return NULL;
    }
    self->core = core;
    self->references = 1;
    self->pid = pid;
    self->link = -1;
    self->watch = process_watch(pid);
    start_clock(self, TICKS_MONOTONIC);
    if (self->watch >= 0 && !watch_descriptor(self, self->watch, &self->watch_event)) {
        trainer_release(self);
        return NULL;
    }
    return self;
}

stepscope_status trainer_link(trainer *self, int socket, int memory, bool is_python,
                              stepscope_error *error)
{
    TRY(segment_view_open(&self->view, fcntl(memory, F_DUPFD_CLOEXEC, 0), error));
    if ((self->link = fcntl(socket, F_DUPFD_CLOEXEC, 0)) < 0) {
        return error_from_errno(error, "the agent cannot keep the trainer's socket");
    }
    if (!step_history_init(&self->history) ||
        !watch_descriptor(self, self->link, &self->link_event)) {
        return error_no_memory(error);
    }
    self->is_python = is_python;
    start_clock(self, self->view.tick_source);
    return STEPSCOPE_OK;
}
