#include "agent/take.h"

#include "agent/scratch.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define PLUGIN_PATIENCE_NS (5 * NS_PER_SECOND)
#define EXPORT_PATIENCE_NS (300 * NS_PER_SECOND)
#define STACKS_PATIENCE_NS (2 * NS_PER_SECOND)
#define FIRST_STEP_PATIENCE_NS (60 * NS_PER_SECOND)

/* A trainer that uses less CPU than this while we wait is not writing its trace. */
#define PROGRESS_CPU_NS (100 * NS_PER_MS)

void take_note(take *self, const char *format, ...)
{
    char *message = self->report.message;
    size_t size = strlen(message);
    if (size > 0 && size + 3 < sizeof self->report.message) {
        size += (size_t)snprintf(message + size, 3, "; ");
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + size, sizeof self->report.message - size, format, arguments);
    va_end(arguments);
}

static uint64_t ticks_at(const take *self, int64_t unix_ns)
{
    return tick_clock_ticks(&self->clock, unix_ns);
}

static int64_t ns_since(const take *self, uint64_t ticks)
{
    return tick_clock_unix_ns(&self->clock, self->clock.latest.ticks) -
           tick_clock_unix_ns(&self->clock, ticks);
}

/* A plugin may act only at a step's boundary, so slow steps earn it more time. */
static int64_t plugin_patience_ns(const take *self)
{
    const step_history *history = &self->trainer->history;
    uint64_t slowest = 0;
    for (size_t i = 0; i < history->series_count; i++) {
        uint64_t usual = step_series_percentile(&history->series[i], 50);
        slowest = MAX_OF(slowest, usual);
    }
    double steps_ns = 2 * (double)slowest * self->clock.ns_per_tick;
    return PLUGIN_PATIENCE_NS + (int64_t)MIN_OF(steps_ns, (double)EXPORT_PATIENCE_NS);
}

static int64_t time_in(const take *self, const control_message *message)
{
    int64_t now_ns = clock_unix_ns();
    int64_t time_ns = control_get_int(message, "time_ns", now_ns);
    return MIN_OF(MAX_OF(time_ns, self->start_unix_ns - NS_PER_SECOND), now_ns);
}

static void hear_plugin(void *context, const control_message *message)
{
    take *self = context;
    if (message == NULL) {
        if (self->folder != NULL) {
            take_note(self, "it ended before %s's profiler had written anything", self->plugin);
        }
    } else if (control_is(message, "started") && self->phase == TAKE_WAITING) {
        self->plugin_started_ns = time_in(self, message);
        self->start_ticks = ticks_at(self, self->plugin_started_ns);
    } else if (control_is(message, "stopped")) {
        self->plugin_stopped_ns = time_in(self, message);
        self->plugin_marks_steps = control_get_int(message, "has_steps", 0) != 0;
        if (control_get(message, "error", "")[0] != '\0') {
            take_note(self, "%s: %s", self->plugin, control_get(message, "error", ""));
        }
        trainer_stop_listening(&self->listener);
    } else if (control_is(message, "stacks")) {
        buffer_append_text(&self->python_stacks, control_get(message, "text", ""));
        trainer_stop_listening(&self->listener);
    }
    self->phase = self->phase == TAKE_WAITING ? TAKE_RECORDING : self->phase;
}

static bool is_listening(const take *self)
{
    return self->listener.id != 0;
}

static void ask_plugin_to_start(take *self, const hosted_plugin *plugin)
{
    const capture_request *request = self->request;
    stepscope_error error;
    text_copy(self->plugin, sizeof self->plugin, span_of(plugin->name));
    self->folder = agent_make_scratch(self->trainer->agent, &error);
    if (self->folder == NULL) {
        take_note(self, "%s was not recorded: %s", self->plugin, error.message);
        return;
    }
    control_message start;
    trainer_begin_question(self->trainer, &self->listener, "start", &start);
    control_add(&start, "folder", self->folder);
    control_add_int(&start, "start_ns", self->start_unix_ns);
    control_add_int(&start, "steps", request->steps);
    control_add_int(&start, "host_tracer_level", request->host_tracer_level);
    control_add_int(&start, "device_tracer_level", request->device_tracer_level);
    control_add_int(&start, "python_tracer_level", request->python_tracer_level);
    control_add_int(&start, "record_shapes", request->record_shapes);
    control_add_int(&start, "profile_memory", request->profile_memory);
    control_add_int(&start, "with_stack", request->with_stack);
    if (trainer_send(self->trainer, &start)) {
        self->phase = TAKE_WAITING;
        self->trainer->disturbed_until_ticks = UINT64_MAX;
    } else {
        take_note(self, "%s was not recorded: the trainer is not reading its messages",
                  self->plugin);
        trainer_stop_listening(&self->listener);
    }
}

static void ask_plugin_to_stop(take *self)
{
    control_message stop;
    control_begin(&stop, "stop");
    control_add_int(&stop, "id", self->listener.id);
    (void)trainer_send(self->trainer, &stop);
    self->asked_ns = self->progress_ns = clock_monotonic_ns();
    self->cpu_ns = host_process_cpu_ns(self->trainer->pid);
}

/* The history reaches back to the oldest step that it holds, or to when the trainer joined. */
static void take_the_past(take *self)
{
    trainer *source = self->trainer;
    const step_history *history = &source->history;
    uint64_t first = step_history_first(history);
    uint64_t oldest =
        first == 0 ? source->joined_ticks : step_history_at(history, first)->record.start;
    uint64_t wanted = ticks_at(self, self->start_unix_ns - self->request->last_ms * NS_PER_MS);
    self->end_ticks = self->clock.latest.ticks;
    if (source->state != TRAINER_RUNNING) {
        self->end_ticks = ticks_at(self, source->departed_ns + self->clock.unix_minus_monotonic_ns);
    }
    self->start_ticks = self->collector.from_ticks =
        MIN_OF(MAX_OF(wanted, oldest), self->end_ticks);
    collector_close(&self->collector);
    /* After the rings, so that every step which has left them is in the history. */
    trainer_update(source);
    uint64_t detailed_from = collector_add_history(&self->collector, history);
    detailed_from = MIN_OF(detailed_from, self->end_ticks);
    self->report.detail_ms = (int64_t)trainer_ms(source, (double)(self->end_ticks - detailed_from));
    self->phase = TAKE_STOPPING;

    self->wants_stacks =
        self->request->trigger == TRIGGER_HANG ||
        (source->state == TRAINER_RUNNING && trainer_quiet_ns(source) > plugin_patience_ns(self));
    if (self->wants_stacks && source->hosts_plugins && source->state == TRAINER_RUNNING) {
        control_message question;
        trainer_begin_question(source, &self->listener, "stacks", &question);
        (void)trainer_send(source, &question);
        self->asked_ns = clock_monotonic_ns();
    }
}

void take_begin(take *self, trainer *source, const capture_request *request, int64_t start_unix_ns)
{
    trainer_update(source);
    *self = (take){.trainer = trainer_retain(source),
                   .request = request,
                   .phase = TAKE_RECORDING,
                   .clock = source->clock,
                   .start_unix_ns = start_unix_ns,
                   .listener = {.hear = hear_plugin, .context = self}};
    text_copy(self->report.name, sizeof self->report.name, span_of(source->name));
    self->start_ticks = ticks_at(self, start_unix_ns);
    collector_init(&self->collector, &source->view, self->start_ticks,
                   (int)request->host_tracer_level);
    if (request->last_ms > 0) {
        take_the_past(self);
        return;
    }
    if (source->is_recording) {
        worker_report_set(&self->report, WORKER_BUSY, CAPTURE_BUSY_MESSAGE);
        self->phase = TAKE_CLOSED;
        return;
    }
    source->is_recording = self->holds_trainer = true;
    collector_skip(&self->collector);
    SHARED_STORE(source->view.header->level,
                 MAX_OF(source->view.idle_level, self->collector.level));
    if (trainer_recorder(source) != NULL) {
        ask_plugin_to_start(self, trainer_recorder(source));
    }
}

static void wait_for_plugin(take *self, bool should_stop)
{
    int64_t allowed_ns =
        self->request->steps > 0 ? FIRST_STEP_PATIENCE_NS : self->request->duration_ms * NS_PER_MS;
    int64_t waited_ns = ns_since(self, self->start_ticks);
    if (should_stop ||
        (waited_ns > allowed_ns && waited_ns - allowed_ns > plugin_patience_ns(self))) {
        take_note(self,
                  "%s's profiler did not start in %.1f s, so only stepscope's events are here",
                  self->plugin, (double)MAX_OF(waited_ns, 0) / NS_PER_SECOND);
        ask_plugin_to_stop(self);
        trainer_stop_listening(&self->listener);
        self->phase = TAKE_RECORDING;
    }
}

static bool is_window_over(take *self, bool should_stop)
{
    const capture_request *request = self->request;
    const trainer *source = self->trainer;
    if (request->steps > 0 && step_count_update(&self->steps, source, &self->collector.steps,
                                                self->start_ticks, request->steps)) {
        self->start_ticks = self->steps.first_start;
        self->end_ticks = MIN_OF(self->steps.last_end, ticks_read(self->clock.source));
        return true;
    }
    int64_t elapsed_ns = ns_since(self, self->start_ticks);
    int64_t left_ns = request->duration_ms * NS_PER_MS - elapsed_ns;
    self->end_ticks = ticks_at(self, tick_clock_unix_ns(&self->clock, self->clock.latest.ticks) +
                                         MIN_OF(left_ns, 0));
    if (request->steps > 0 && self->plugin_stopped_ns != 0 && self->report.message[0] == '\0') {
        self->end_ticks = ticks_at(self, self->plugin_stopped_ns);
    } else if (source->state != TRAINER_RUNNING) {
        take_note(self, "it %s during the capture",
                  source->state == TRAINER_DIED ? source->cause_of_death : "exited");
    } else if (self->collector.is_full) {
        take_note(self, "it was ended early, at the limit of %d events", COLLECTOR_MAX_RECORDS);
    } else if (request->steps > 0 && source->history.count == 0 && !is_listening(self) &&
               elapsed_ns > FIRST_STEP_PATIENCE_NS) {
        take_note(self, "it has marked no step");
    } else if (request->steps > 0 && (left_ns <= 0 || should_stop)) {
        take_note(self, "%" PRId64 " steps had not finished when the capture ended",
                  request->steps);
    } else {
        return should_stop || left_ns <= 0;
    }
    return true;
}

static void wait_for_answer(take *self)
{
    int64_t now_ns = clock_monotonic_ns();
    if (self->wants_stacks) {
        if (now_ns - self->asked_ns > STACKS_PATIENCE_NS) {
            take_note(self, "Python gave no stacks, since something holds its interpreter lock");
            trainer_stop_listening(&self->listener);
        }
        return;
    }
    int64_t cpu_ns = host_process_cpu_ns(self->trainer->pid);
    if (cpu_ns - self->cpu_ns > PROGRESS_CPU_NS) {
        self->cpu_ns = cpu_ns;
        self->progress_ns = now_ns;
    }
    if (now_ns - self->progress_ns > plugin_patience_ns(self) ||
        now_ns - self->asked_ns > EXPORT_PATIENCE_NS) {
        take_note(self, "%s's profiler did not stop in %.0f s, so only stepscope's events are here",
                  self->plugin, (double)(now_ns - self->asked_ns) / NS_PER_SECOND);
        trainer_stop_listening(&self->listener);
    }
}

static void let_go_of_trainer(take *self)
{
    if (self->holds_trainer) {
        SHARED_STORE(self->trainer->view.header->level, self->trainer->view.idle_level);
        self->trainer->is_recording = self->holds_trainer = false;
        /* The next steps may still wait for a peer that is writing its trace. */
        self->trainer->disturbed_until_ticks = MIN_OF(
            self->trainer->disturbed_until_ticks, ticks_at(self, clock_unix_ns() + NS_PER_SECOND));
    }
}

static void close_take(take *self)
{
    if (self->request->steps == 0 && self->plugin_stopped_ns != 0) {
        self->end_ticks = MAX_OF(self->end_ticks, ticks_at(self, self->plugin_stopped_ns));
    }
    self->end_ticks = MAX_OF(self->end_ticks, self->start_ticks);
    double window_ms = trainer_ms(self->trainer, (double)(self->end_ticks - self->start_ticks));
    self->report.window_ms = (int64_t)(window_ms + 0.5 * (self->request->last_ms == 0));
    if (self->request->last_ms == 0) {
        collector_close(&self->collector);
        self->report.lost_events = (int64_t)collector_lost(&self->collector);
        self->report.detail_ms = self->report.window_ms;
    }
    collector_add_samples(&self->collector, &self->trainer->samples);
    let_go_of_trainer(self);
    self->phase = TAKE_CLOSED;
}

double take_advance(take *self, bool should_stop)
{
    if (self->phase == TAKE_CLOSED) {
        return 0;
    }
    tick_clock_update(&self->clock);
    double fullness = 0;
    if (self->request->last_ms == 0 &&
        ns_since(self, self->collector.from_ticks) < -NS_PER_SECOND) {
        collector_skip(&self->collector); /* A long delay is no reason to fill up. */
    } else if (self->request->last_ms == 0) {
        fullness = collector_drain(&self->collector);
    }
    if (self->phase == TAKE_WAITING) {
        wait_for_plugin(self, should_stop);
    }
    if (self->phase == TAKE_RECORDING && is_window_over(self, should_stop)) {
        self->phase = TAKE_STOPPING;
        if (is_listening(self)) {
            ask_plugin_to_stop(self);
        }
    }
    if (self->phase == TAKE_STOPPING && is_listening(self)) {
        wait_for_answer(self);
    }
    if (self->phase == TAKE_STOPPING && !is_listening(self)) {
        close_take(self);
    }
    return fullness;
}

void take_release(take *self)
{
    trainer_stop_listening(&self->listener);
    let_go_of_trainer(self);
    collector_release(&self->collector);
    buffer_release(&self->python_stacks);
    scratch_remove(self->folder);
    trainer_release(self->trainer);
}
