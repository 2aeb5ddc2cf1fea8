#include "agent/alarm.h"

#include "agent/job_capture.h"
#include "agent/recording.h"
#include "net/grpc_client.h"
#include "store/store.h"

#include <stdlib.h>

/* Lets the peers finish the same slow step, and ranks that die together share one capture. */
#define SETTLE_NS (200 * NS_PER_MS)

/* The chief puts off a death that comes this soon after another. Its node asks again, unless that
 * capture has taken its rings by then. */
#define SAME_CAPTURE_NS NS_PER_SECOND

/* A peer's death that was saved this lately has this trainer's last seconds in it. */
#define SAME_INCIDENT_NS (5 * NS_PER_SECOND)

enum { MAX_ATTEMPTS = 3 };

typedef struct raised_alarm {
    trainer *trainer; /* Held, so that a dead one's rings last until they are saved. */
    profile_call call;
    net_timer settle;
    int attempts;
} raised_alarm;

static void free_alarm(raised_alarm *self)
{
    self->trainer->agent->holds--;
    net_timer_release(&self->settle);
    trainer_release(self->trainer);
    free(self);
}

static bool is_admitted(agent *owner, trigger_kind kind)
{
    /* Nothing can be deleted from a bucket, so there the budget ends the triggers instead. */
    bool is_spent = store_is_remote(owner->place.logdir) && kind != TRIGGER_DEATH &&
                    owner->triggered_bytes >= owner->triggers.budget_bytes;
    int64_t now_ns = clock_monotonic_ns();
    if (kind == TRIGGER_DEATH && now_ns - owner->death_admitted_ns < SAME_CAPTURE_NS) {
        return false;
    }
    owner->death_admitted_ns = kind == TRIGGER_DEATH ? now_ns : owner->death_admitted_ns;
    return kind != TRIGGER_REQUEST && owner->triggers.is_on[kind] && !is_spent &&
           trigger_limiter_admits(&owner->admitted, &owner->triggers, kind, now_ns);
}

static void on_recorded_alone(buffer *reply, void *context)
{
    raised_alarm *self = context;
    delivery_save_reply(self->trainer->agent, reply, &self->call, &(delivery_plan){0});
    free_alarm(self);
}

static void save_alone(raised_alarm *self)
{
    self->call.start_unix_ns = clock_unix_ns();
    recording_plan plan = {.call = &self->call, .done = on_recorded_alone, .context = self};
    if (recording_start(self->trainer->agent, &plan, NULL, NULL) != STEPSCOPE_OK) {
        free_alarm(self);
    }
}

/* A trainer is marked when any capture of a death takes its rings. */
static bool is_death_saved(const raised_alarm *self)
{
    const trainer *source = self->trainer;
    return self->call.request.trigger == TRIGGER_DEATH && source->saved_for_a_death_ns != 0 &&
           source->departed_ns - source->saved_for_a_death_ns < SAME_INCIDENT_NS;
}

static void on_chief_answer(grpc_outcome *outcome, void *context)
{
    raised_alarm *self = context;
    bool is_death = self->call.request.trigger == TRIGGER_DEATH;
    bool is_declined = outcome->code == GRPC_RESOURCE_EXHAUSTED;
    if (is_death && is_declined && ++self->attempts < MAX_ATTEMPTS) {
        net_timer_set(&self->settle, SAME_CAPTURE_NS);
    } else if (is_death ? outcome->code == GRPC_OK && is_death_saved(self)
                        : outcome->code == GRPC_OK || is_declined) {
        free_alarm(self);
    } else {
        save_alone(self);
    }
}

static void on_settled(void *context)
{
    raised_alarm *self = context;
    agent *owner = self->trainer->agent;
    if (is_death_saved(self)) {
        free_alarm(self);
        return;
    }
    buffer query = {0};
    capture_request_format(&self->call.request, &query);
    grpc_request request = {.address = owner->place.is_chief ? owner->profiler_address
                                                             : owner->place.chief,
                            .path = RPC_TRIGGER,
                            .token = owner->place.token,
                            .message = buffer_span(&query),
                            .timeout_ns = capture_request_patience_ns(&self->call.request),
                            .done = on_chief_answer,
                            .context = self};
    if (request.address.port == 0 ||
        grpc_client_call(owner->loop, &request, NULL) != STEPSCOPE_OK) {
        save_alone(self);
    }
    buffer_release(&query);
}

void alarm_raise(trainer *source, const capture_request *request)
{
    agent *owner = source->agent;
    trigger_kind kind = request->trigger;
    raised_alarm *self =
        owner->triggers.is_on[kind] &&
                trigger_limiter_admits(&owner->raised, &owner->triggers, kind, clock_monotonic_ns())
            ? calloc(1, sizeof *self)
            : NULL;
    if (self == NULL || !net_timer_init(&self->settle, owner->loop, on_settled, self)) {
        free(self);
        return;
    }
    self->trainer = trainer_retain(source);
    self->call.request = *request;
    owner->holds++;
    net_timer_set(&self->settle, SETTLE_NS);
}

static void on_job_captured(const capture_result *result, upload_state upload,
                            const char *upload_message, void *context)
{
    (void)upload;
    (void)upload_message;
    delivery_announce(result);
    if (result->folder != NULL) {
        grpc_call_reply(context, &(buffer){0});
    } else {
        grpc_call_fail(context, GRPC_INTERNAL, result->failure.message);
    }
}

void alarm_serve_trigger(grpc_call *call, void *context)
{
    agent *owner = context;
    capture_request request;
    stepscope_error error;
    job_capture_plan plan = {&request, "", "", NULL, on_job_captured, call};
    if (capture_request_parse(grpc_call_request(call), &request, &error) != STEPSCOPE_OK) {
        grpc_call_fail(call, GRPC_INVALID_ARGUMENT, error.message);
    } else if (!is_admitted(owner, request.trigger)) {
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, "that trigger is off, or has fired lately");
    } else if (job_capture_start(owner, &plan, &error) != STEPSCOPE_OK) {
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, error.message);
    }
}
