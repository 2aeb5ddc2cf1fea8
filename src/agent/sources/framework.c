#include "agent/sources/framework.h"

#include "agent/process/pace.h"
#include "agent/process/scopes.h"
#include "agent/sources/framework_files.h"
#include "base/memory_room.h"
#include "base/setting.h"
#include "base/text.h"
#include "model/pace.h"

#include <inttypes.h>

#define EXPORT_TIMEOUT_NS (300 * NS_PER_SECOND)
#define FIRST_STEP_TIMEOUT_NS (60 * NS_PER_SECOND)

/* A trainer that uses less CPU than this while we wait is not writing its trace. */
#define PROGRESS_CPU_NS (100 * NS_PER_MS)

enum { DEFAULT_BUDGET_MB = 300 };

typedef struct framework_window {
    window *capture;
    char name[64]; /* Empty if the trainer has no framework. */
    char *folder;
    trainer_question question;
    int64_t budget_mb;
    bool is_short_of_memory;

    int64_t started_ns;
    int64_t stopped_ns;
    int64_t spent_ns; /* When its budget ended it. */
    bool is_cut_short;
    bool marks_steps;
    bool expects_files;

    int64_t asked_ns;    /* When it was asked to stop. */
    int64_t progress_ns; /* When the trainer was last seen working on that, */
    int64_t cpu_ns;      /* and its CPU time then. */
    framework_files files;
} framework_window;

static int64_t time_in(const framework_window *self, const control_message *message,
                       const char *key)
{
    int64_t now_ns = clock_unix_ns();
    int64_t time_ns = control_get_int(message, key, now_ns);
    return MIN_OF(MAX_OF(time_ns, self->capture->start_unix_ns - NS_PER_SECOND), now_ns);
}

static void give_up(framework_window *self)
{
    self->capture->report.has_lost_ops = true;
    trainer_forget_question(&self->question);
}

static void hear_stopped(framework_window *self, const control_message *message)
{
    self->stopped_ns = time_in(self, message, "time_ns");
    self->spent_ns =
        control_get(message, "spent_ns", NULL) ? time_in(self, message, "spent_ns") : 0;
    self->marks_steps = control_get_int(message, "has_steps", 0) != 0;
    self->expects_files = control_get_int(message, "expects_files", 0) != 0;
    self->is_cut_short = control_get(message, "error", "")[0] != '\0';
    self->capture->report.has_lost_ops = control_get_int(message, "is_lost", self->is_cut_short);
    const char *said[] = {control_get(message, "error", ""), control_get(message, "note", "")};
    for (size_t i = 0; i < ARRAY_COUNT(said); i++) {
        if (said[i][0] != '\0') {
            window_note(self->capture, "%s: %s", self->name, said[i]);
        }
    }
    trainer_forget_question(&self->question);
}

static void hear(void *context, const control_message *message)
{
    framework_window *self = context;
    window *capture = self->capture;
    if (message == NULL) {
        window_note(capture, "it ended before %s's profiler had written anything", self->name);
        give_up(self);
    } else if (control_is(message, "started") && capture->phase == WINDOW_STARTING) {
        self->started_ns = time_in(self, message, "time_ns");
        capture->start_ticks = window_ticks_at(capture, self->started_ns);
    } else if (control_is(message, "stopped")) {
        hear_stopped(self, message);
    }
}

/* The trainers of a node stop at once, and together may take half of the memory that is left. */
static void choose_budget(framework_window *self)
{
    const window *capture = self->capture;
    self->budget_mb = capture->request->trace_budget_mb;
    if (self->budget_mb == 0) {
        uint64_t bytes = setting_megabytes("STEPSCOPE_TRACE_BUDGET_MB", DEFAULT_BUDGET_MB * MIB);
        self->budget_mb = (int64_t)MIN_OF(bytes / MIB, CAPTURE_MAX_TRACE_BUDGET_MB);
    }
    uint64_t room = memory_room_of("", capture->trainer->pid);
    int64_t share_mb = (int64_t)(room / MIB / 2 / capture->local_count);
    self->is_short_of_memory = room > 0 && share_mb < self->budget_mb;
    self->budget_mb = MAX_OF(self->is_short_of_memory ? share_mb : self->budget_mb, 1);
}

static void write_start(framework_window *self, control_message *start)
{
    const window *capture = self->capture;
    const capture_request *request = capture->request;
    self->question = (trainer_question){.hear = hear, .context = self};
    trainer_begin_question(capture->trainer, &self->question, "start", start);
    control_add(start, "folder", self->folder);
    control_add_int(start, "start_ns", capture->start_unix_ns);
    control_add_int(start, "steps", request->steps);
    control_add_int(start, "host_tracer_level", request->host_tracer_level);
    control_add_int(start, "device_tracer_level", request->device_tracer_level);
    control_add_int(start, "python_tracer_level", request->python_tracer_level);
    control_add_int(start, "record_shapes", request->record_shapes);
    control_add_int(start, "profile_memory", request->profile_memory);
    control_add_int(start, "with_stack", request->with_stack);
    control_add(start, "advanced_configuration", request->advanced.json);
    control_add_int(start, "budget_mb", self->budget_mb);
    control_add_int(start, "usual_step_ns", trainer_usual_step_ns(capture->trainer));
}

static void begin(window *capture, void *own, void *watching)
{
    (void)watching;
    framework_window *self = own;
    const python_plugin *plugin = trainer_recorder(capture->trainer);
    self->capture = capture;
    if (plugin == NULL || window_is_past(capture)) {
        return;
    }
    stepscope_error error;
    text_copy(self->name, sizeof self->name, span_of(plugin->name));
    if ((self->folder = core_make_folder(capture->trainer->core, &error)) == NULL) {
        window_note(capture, "%s was not recorded: %s", self->name, error.message);
        give_up(self);
        return;
    }
    choose_budget(self);
    control_message start;
    write_start(self, &start);
    if (trainer_send(capture->trainer, &start)) {
        capture->trainer->disturbed_until_ticks = UINT64_MAX;
    } else {
        window_note(capture, "%s was not recorded: the trainer is not reading its messages",
                    self->name);
        give_up(self);
    }
}

static void ask_to_stop(framework_window *self)
{
    trainer *watched = self->capture->trainer;
    control_message stop;
    control_begin(&stop, "stop");
    control_add_int(&stop, "id", self->question.id);
    (void)trainer_send(watched, &stop);
    self->asked_ns = self->progress_ns = clock_monotonic_ns();
    self->cpu_ns = process_cpu_ns(watched->pid);
}

static void wait_for_start(framework_window *self)
{
    window *capture = self->capture;
    const capture_request *request = capture->request;
    int64_t allowed_ns =
        request->steps > 0 ? FIRST_STEP_TIMEOUT_NS : request->duration_ms * NS_PER_MS;
    int64_t waited_ns = window_ns_since(capture, capture->start_ticks);
    if (capture->should_stop ||
        (waited_ns > allowed_ns && waited_ns - allowed_ns > window_answer_timeout_ns(capture))) {
        window_note(capture,
                    "%s's profiler did not start in %.1f s, so only stepscope's events are here",
                    self->name, (double)MAX_OF(waited_ns, 0) / NS_PER_SECOND);
        ask_to_stop(self);
        give_up(self);
    }
}

static void wait_for_stop(framework_window *self)
{
    window *capture = self->capture;
    int64_t now_ns = clock_monotonic_ns();
    int64_t cpu_ns = process_cpu_ns(capture->trainer->pid);
    if (self->asked_ns == 0) {
        ask_to_stop(self);
    } else if (cpu_ns - self->cpu_ns > PROGRESS_CPU_NS) {
        self->cpu_ns = cpu_ns;
        self->progress_ns = now_ns;
    }
    if (now_ns - self->progress_ns > window_answer_timeout_ns(capture) ||
        now_ns - self->asked_ns > EXPORT_TIMEOUT_NS) {
        window_note(capture,
                    "%s's profiler did not stop in %.0f s, so only stepscope's events are here",
                    self->name, (double)(now_ns - self->asked_ns) / NS_PER_SECOND);
        give_up(self);
    }
}

static bool advance(window *capture, void *own)
{
    framework_window *self = own;
    bool has_counted_steps = capture->request->steps > 0 && self->stopped_ns != 0 &&
                             !self->is_cut_short && self->spent_ns == 0;
    if (capture->phase == WINDOW_RECORDING && has_counted_steps) {
        window_end_at(capture, window_ticks_at(capture, self->stopped_ns));
    }
    if (self->question.id != 0 && capture->phase == WINDOW_STARTING && self->started_ns == 0) {
        wait_for_start(self);
        return self->question.id == 0;
    }
    if (self->question.id != 0 && capture->phase == WINDOW_STOPPING) {
        wait_for_stop(self);
        return self->question.id == 0;
    }
    return true;
}

/* Names the steps that have ops, by the series that trains. */
static void describe_steps(framework_window *self, uint64_t until_ticks, buffer *out)
{
    window *capture = self->capture;
    const record_list *steps = &capture->snapshot.steps;
    const ring_record *first = NULL;
    const ring_record *last = NULL;
    for (const ring_record *step = steps->items; step < steps->items + steps->count; step++) {
        if (step->start < capture->start_ticks || record_end(step) > until_ticks) {
            continue;
        }
        uint32_t name = label_name(step->label);
        capture->report.ops_steps++;
        if (first == NULL ||
            (name != label_name(first->label) &&
             scope_name_is_evaluation(capture->trainer, label_name(first->label)) &&
             !scope_name_is_evaluation(capture->trainer, name))) {
            first = step;
        }
        last = name == label_name(first->label) ? step : last;
    }
    if (first == NULL) {
        buffer_printf(out, "the first %.1f s",
                      trainer_ms(capture->trainer, (double)(until_ticks - capture->start_ticks)) /
                          1000);
        return;
    }
    span name = ring_snapshot_name(&capture->snapshot, label_name(first->label));
    buffer_printf(out, "%.*s steps %" PRId64 " to %" PRId64, (int)MIN_OF(name.size, 60), name.data,
                  (int64_t)first->value, (int64_t)last->value);
}

static void note_early_end(framework_window *self, int64_t ended_ns)
{
    window *capture = self->capture;
    buffer steps = {0};
    capture->report.ops_end_unix_ns = ended_ns;
    describe_steps(self, MAX_OF(window_ticks_at(capture, ended_ns), capture->start_ticks), &steps);
    if (self->spent_ns == 0) {
        window_note(capture, "ops are there only for %s", buffer_text(&steps));
    } else {
        window_note(capture,
                    "ops are there only for %s, where %s's tracer reached its budget of %" PRId64
                    " MB; %s",
                    buffer_text(&steps), self->name, self->budget_mb,
                    self->is_short_of_memory
                        ? "the job has too little free memory for more, whatever "
                          "--trace-budget-mb says"
                        : "raise it with --trace-budget-mb or STEPSCOPE_TRACE_BUDGET_MB");
    }
    buffer_release(&steps);
}

/* The tracer slows the steps that it sees, so the capture carries the pace from before it. */
static void add_earlier_pace(window *capture)
{
    trainer *watched = capture->trainer;
    trainer_update(watched);
    const step_series *series = pace_main_series(watched, capture->start_ticks);
    pace earlier = series == NULL ? (pace){0} : pace_lately(watched, series);
    if (earlier.steps == 0) {
        return;
    }
    ring_snapshot *out = &capture->snapshot;
    double us = trainer_ms(watched, 1000);
    ring_snapshot_add_fact(out, FACT_EARLIER_STEPS, "%" PRIu64, earlier.steps);
    ring_snapshot_add_fact(out, FACT_EARLIER_STEP_US, "%.3f", earlier.step_ticks * us);
    if (earlier.input_ticks > 0) {
        ring_snapshot_add_fact(out, FACT_EARLIER_INPUT_US, "%.3f", earlier.input_ticks * us);
    }
    ring_snapshot_add_fact(out, FACT_EARLIER_PAUSES_US, "%.3f", earlier.pause_ticks * us);
}

static void close_window(window *capture, void *own, void *watching)
{
    (void)watching;
    framework_window *self = own;
    if (self->stopped_ns == 0) {
        return;
    }
    add_earlier_pace(capture);
    if (capture->request->steps == 0) {
        capture->end_ticks = MAX_OF(capture->end_ticks, window_ticks_at(capture, self->stopped_ns));
    }
    bool has_ended_early = self->is_cut_short && capture->trainer->state == TRAINER_RUNNING &&
                           window_ticks_at(capture, self->stopped_ns) < capture->end_ticks;
    if (!capture->report.has_lost_ops && (self->spent_ns != 0 || has_ended_early)) {
        note_early_end(self, self->spent_ns != 0 ? self->spent_ns : self->stopped_ns);
    }
}

static void write_files(window *capture, void *own)
{
    framework_window *self = own;
    xspace_plan *plan = &capture->xspace;
    plan->framework_start_unix_ns =
        self->started_ns != 0 ? self->started_ns : capture->start_unix_ns;
    if (self->stopped_ns == 0 || !framework_files_take(&self->files, capture, self->name,
                                                       self->folder, self->expects_files)) {
        capture->report.ops_end_unix_ns = 0;
        return;
    }
    capture->has_data = capture->has_framework_files = true;
    capture->snapshot.markers.count = 0; /* They pause while a tracer runs. */
    if (self->marks_steps) {
        plan->marked_from_ticks = window_ticks_at(capture, plan->framework_start_unix_ns);
        plan->marked_until_ticks = window_ticks_at(capture, self->stopped_ns);
    }
}

static void release(window *capture, void *own)
{
    framework_window *self = own;
    trainer_forget_question(&self->question);
    framework_files_release(&self->files);
    core_remove_folder(capture->trainer->core, self->folder);
}

const source FRAMEWORK_SOURCE = {.needs_rings = true,
                                 .window_bytes = sizeof(framework_window),
                                 .begin = begin,
                                 .advance = advance,
                                 .close = close_window,
                                 .write = write_files,
                                 .release = release};
