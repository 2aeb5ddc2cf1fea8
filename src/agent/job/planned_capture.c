#include "agent/job/planned_capture.h"

#include "agent/process/scopes.h"
#include "base/log.h"
#include "base/text.h"

#include <stdlib.h>

/* A capture begins a little after its request, by when this has passed too. */
#define LEAD_NS (100 * NS_PER_MS)

/* For ranks on other nodes, or that have yet to join. */
#define RANKS_AWAITED_NS (1500 * NS_PER_MS)

typedef struct planned_watch {
    trainer *trainer;
    planned_capture *plan;
    int64_t first;
    int64_t last;
    uint64_t first_ticks; /* Without Python: when the first of the steps began. */
    bool is_over;
    int64_t wanted_steps; /* With Python: above 0 while it waits, */
    int64_t waiting_ns;   /* since then. */
    int64_t recording_ns; /* When it was first seen to be recorded. */
} planned_watch;

bool planned_steps_parse(const char *text, int64_t *first, int64_t *last)
{
    span rest = span_of(text);
    span head = span_take_until(&rest, ':');
    return text_to_int(head, first) && text_to_int(strchr(text, ':') == NULL ? head : rest, last) &&
           *first >= 0 && *last >= *first && *last - *first < CAPTURE_MAX_STEPS;
}

static void on_saved(const capture_result *result, upload_state upload, const char *upload_message,
                     void *context)
{
    (void)upload;
    (void)upload_message;
    (void)context;
    if (result->folder != NULL) {
        log_line("--capture-steps saved %s", result->folder);
    } else {
        log_line("--capture-steps saved nothing: %s", result->failure.message);
    }
}

static void begin(planned_watch *self, const capture_request *request)
{
    if (!self->trainer->core->place.is_chief || self->plan->has_begun) {
        return;
    }
    self->plan->has_begun = true;
    stepscope_error error;
    job_capture_plan plan = {request, "", "", .done = on_saved};
    if (job_capture_start(self->plan->job, &plan, &error) != STEPSCOPE_OK) {
        log_line("--capture-steps saved nothing: %s", error.message);
    }
}

static void on_message(void *context, const control_message *message)
{
    planned_watch *self = context;
    if (control_is(message, "planned") && self->waiting_ns == 0) {
        self->wanted_steps = MIN_OF(control_get_int(message, "steps", 1), CAPTURE_MAX_STEPS);
        self->waiting_ns = clock_monotonic_ns();
        self->plan->arrived_count++;
    }
}

/* Its wait is our doing, and no stall of the job's. */
static void let_go(planned_watch *self)
{
    trainer *watched = self->trainer;
    uint64_t soon = watched->clock.latest.ticks + (uint64_t)(LEAD_NS / watched->clock.ns_per_tick);
    watched->disturbed_until_ticks = MAX_OF(watched->disturbed_until_ticks, soon);
    control_message message;
    control_begin(&message, "capturing");
    control_add(&message, "id", "planned");
    (void)trainer_send(watched, &message);
    self->wanted_steps = 0;
}

static void on_poll(void *context)
{
    planned_watch *self = context;
    planned_capture *plan = self->plan;
    int64_t now_ns = clock_monotonic_ns();
    if (self->wanted_steps <= 0) {
        return;
    }
    if (plan->arrived_count >= trainer_list_world_size(plan->job->members->trainers) ||
        now_ns - self->waiting_ns > RANKS_AWAITED_NS) {
        capture_request request = capture_request_defaults();
        request.steps = self->wanted_steps;
        request.duration_ms = CAPTURE_MAX_DURATION_MS;
        begin(self, &request);
    }
    if (self->recording_ns == 0 && self->trainer->is_recording) {
        self->recording_ns = now_ns;
    }
    if (self->recording_ns != 0 ? now_ns - self->recording_ns >= LEAD_NS
                                : plan->has_begun && !job_capture_is_recording(plan->job)) {
        let_go(self);
    }
}

static void save_the_past(void *context)
{
    planned_watch *self = context;
    const trainer *watched = self->trainer;
    if (self->first_ticks != 0 && !self->is_over) {
        double since_ms =
            trainer_ms(watched, (double)(int64_t)(watched->clock.latest.ticks - self->first_ticks));
        capture_request request = capture_request_defaults();
        request.last_ms =
            (int64_t)MIN_OF(MAX_OF(since_ms, 0) + (double)LEAD_NS / NS_PER_MS, CAPTURE_MAX_LAST_MS);
        self->is_over = true;
        begin(self, &request);
    }
}

static void on_step(void *context, history_step *step, step_series *series)
{
    (void)series;
    planned_watch *self = context;
    int64_t number = (int64_t)step->record.value;
    if (self->is_over || number < self->first ||
        scope_name_is_evaluation(self->trainer, label_name(step->record.label))) {
        return;
    }
    if (self->first_ticks == 0 && number <= self->last) {
        self->first_ticks = step->record.start;
    }
    if (number >= self->last) {
        save_the_past(self);
    }
}

bool planned_capture_attach(trainer *watched, planned_capture *plan)
{
    static const trainer_observer OF_PYTHON = {
        .on_poll = on_poll, .on_message = on_message, .release = free};
    static const trainer_observer OF_C = {
        .on_step = on_step, .on_exit = save_the_past, .release = free};
    const char *steps = text_from_environment(PLANNED_STEPS_VARIABLE);
    planned_watch found = {watched, plan};
    if (steps == NULL || !planned_steps_parse(steps, &found.first, &found.last)) {
        return true;
    }
    planned_watch *self = malloc(sizeof *self);
    if (self != NULL) {
        *self = found;
    }
    return self != NULL && trainer_observe(watched, watched->is_python ? &OF_PYTHON : &OF_C, self);
}
