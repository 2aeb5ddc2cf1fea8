#include "agent/trigger/trigger_capture.h"

#include "agent/process/scopes.h"
#include "base/log.h"
#include "base/text.h"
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

typedef struct firing {
    trigger_captures *owner;
    trainer *cause; /* Held, so that a dead one's rings last until they are saved. */
    profile_call call;
    net_timer settle;
    int attempts;
} firing;

capture_request trigger_request(const trainer *cause, trigger_kind kind, double last_ms)
{
    capture_request request = capture_request_defaults();
    request.trigger = kind;
    request.host_tracer_level = last_ms > 0 ? STEPSCOPE_LEVEL_VERBOSE : request.host_tracer_level;
    request.last_ms = (int64_t)MIN_OF(last_ms, CAPTURE_MAX_LAST_MS);
    text_copy(request.trigger_worker, sizeof request.trigger_worker, span_of(cause->name));
    return request;
}

bool trigger_is_peers_checkpoint(const trigger_captures *self, const capture_request *request)
{
    int64_t stall_ns = request->stall_ms * NS_PER_MS;
    int64_t end_ns = request->stall_end_unix_ns;
    FOR_EACH_TRAINER (each, self->trainers) {
        if (strcmp(each->name, request->trigger_worker) == 0) {
            continue;
        }
        if (request->trigger == TRIGGER_HANG) {
            if (each->state == TRAINER_RUNNING && scopes_read_open(each).has_slow_work &&
                stall_ns < SLOW_WORK_HANGS * self->settings.hang_ns) {
                return true;
            }
        } else if (request->trigger == TRIGGER_SLOW_STEP) {
            int64_t from_ns = end_ns - stall_ns - trainer_usual_step_ns(each);
            if (scopes_checkpoint_ns(each, from_ns, end_ns) > stall_ns / 4 * 3) {
                return true;
            }
        }
    }
    return false;
}

static void free_firing(firing *self)
{
    self->cause->core->holds--;
    net_timer_release(&self->settle);
    trainer_release(self->cause);
    free(self);
}

static void on_recorded_alone(spool *reply, void *context)
{
    firing *self = context;
    saver_save_reply(self->owner->job->saver, reply, &self->call, &(save_plan){0});
    free_firing(self);
}

static void save_alone(firing *self)
{
    self->call.start_unix_ns = clock_unix_ns();
    node_capture_plan plan = {.call = &self->call, .done = on_recorded_alone, .context = self};
    if (node_capture_start(self->owner->node, &plan, NULL, NULL) != STEPSCOPE_OK) {
        free_firing(self);
    }
}

/* A launcher may take long to end a rank that waits for the dead one. That is no second death. */
static bool is_death_saved(const firing *self)
{
    const trainer *cause = self->cause;
    const saved_mark *saved = &cause->saved[TRIGGER_DEATH];
    if (self->call.request.trigger != TRIGGER_DEATH || saved->monotonic_ns == 0) {
        return false;
    }
    int64_t failed_ns = cause->failure.unix_ns - cause->clock.unix_minus_monotonic_ns;
    bool is_same_incident = failed_ns - saved->monotonic_ns < SAME_INCIDENT_NS ||
                            cause->history.count <= saved->step_count + 1;
    bool is_missing_cause = cause->failure.kind == FAILURE_OWN && !cause->is_cause_saved;
    return cause->is_failure_saved || (is_same_incident && !is_missing_cause);
}

static void on_chief_answer(grpc_outcome *outcome, void *context)
{
    firing *self = context;
    bool is_death = self->call.request.trigger == TRIGGER_DEATH;
    bool is_declined = outcome->code == GRPC_RESOURCE_EXHAUSTED;
    if (is_death && is_declined && ++self->attempts < MAX_ATTEMPTS) {
        net_timer_set(&self->settle, SAME_CAPTURE_NS);
    } else if (is_death ? outcome->code == GRPC_OK && is_death_saved(self)
                        : outcome->code == GRPC_OK || is_declined) {
        free_firing(self);
    } else {
        save_alone(self);
    }
}

static void on_settled(void *context)
{
    firing *self = context;
    const agent_core *core = self->cause->core;
    if (is_death_saved(self)) {
        free_firing(self);
        return;
    }
    buffer query = {0};
    capture_request_format(&self->call.request, &query);
    grpc_request request = {.address =
                                core->place.is_chief ? core->profiler_address : core->place.chief,
                            .path = RPC_TRIGGER,
                            .token = core->place.token,
                            .message = buffer_span(&query),
                            .timeout_ns = capture_request_timeout_ns(&self->call.request),
                            .done = on_chief_answer,
                            .context = self};
    if (request.address.port == 0 || query.failed ||
        grpc_client_call(core->loop, &request, NULL) != STEPSCOPE_OK) {
        save_alone(self);
    }
    buffer_release(&query);
}

bool trigger_fire(trigger_captures *self, trainer *cause, const capture_request *request)
{
    if (!self->settings.is_on[request->trigger] ||
        !trigger_limiter_admits(&self->fired, &self->settings, request->trigger, request->stall_ms,
                                clock_monotonic_ns())) {
        return false;
    }
    firing *fired = calloc(1, sizeof *fired);
    if (fired == NULL || !net_timer_init(&fired->settle, cause->core->loop, on_settled, fired)) {
        log_line("%s; no capture was saved: out of memory", request->reason);
        free(fired);
        return true;
    }
    fired->owner = self;
    fired->cause = trainer_retain(cause);
    fired->call.request = *request;
    cause->core->holds++;
    net_timer_set(&fired->settle, SETTLE_NS);
    return true;
}

static bool is_admitted(trigger_captures *self, const capture_request *request)
{
    trigger_kind kind = request->trigger;
    const saver *saving = self->job->saver;
    /* Nothing can be deleted from a bucket, so there a full allowance ends the triggers instead. */
    bool is_spent = store_is_remote(saving->core->place.logdir) && kind != TRIGGER_DEATH &&
                    saving->triggered_bytes >= saving->retained_bytes;
    int64_t now_ns = clock_monotonic_ns();
    if (kind == TRIGGER_DEATH && now_ns - self->death_admitted_ns < SAME_CAPTURE_NS) {
        return false;
    }
    self->death_admitted_ns = kind == TRIGGER_DEATH ? now_ns : self->death_admitted_ns;
    return kind != TRIGGER_REQUEST && self->settings.is_on[kind] && !is_spent &&
           !trigger_is_peers_checkpoint(self, request) &&
           trigger_limiter_admits(&self->admitted, &self->settings, kind, request->stall_ms,
                                  now_ns);
}

typedef struct served_trigger {
    trigger_captures *owner;
    grpc_call *call;
    capture_request request;
    bool is_second_try;
} served_trigger;

static save_done on_job_captured;

static stepscope_status capture_job(served_trigger *self, const char *logdir,
                                    stepscope_error *error)
{
    job_capture_plan plan = {&self->request, "", "", logdir, false, on_job_captured, self};
    return job_capture_start(self->owner->job, &plan, error);
}

static bool try_spare_logdir(served_trigger *self, const capture_result *result)
{
    char *spare = result->request.trigger == TRIGGER_DEATH && !self->is_second_try &&
                          result->failure.status != STEPSCOPE_NOT_FOUND
                      ? saver_spare_logdir()
                      : NULL;
    self->is_second_try = true;
    bool has_started = spare != NULL && capture_job(self, spare, NULL) == STEPSCOPE_OK;
    if (has_started) {
        log_line("%s; trying %s instead", result->failure.message, spare);
    }
    free(spare);
    return has_started;
}

static void on_job_captured(const capture_result *result, upload_state upload,
                            const char *upload_message, void *context)
{
    (void)upload;
    (void)upload_message;
    served_trigger *self = context;
    if (result->folder == NULL && try_spare_logdir(self, result)) {
        return;
    }
    saver_announce(result);
    if (result->folder != NULL) {
        grpc_call_reply(self->call, &(buffer){0});
    } else {
        grpc_call_fail(self->call, GRPC_INTERNAL, result->failure.message);
    }
    free(self);
}

void trigger_serve(trigger_captures *self, grpc_call *call)
{
    served_trigger *served = calloc(1, sizeof *served);
    stepscope_error error;
    if (served == NULL) {
        grpc_call_fail(call, GRPC_INTERNAL, "out of memory");
        return;
    }
    served->owner = self;
    served->call = call;
    if (capture_request_parse(grpc_call_request(call), &served->request, &error) != STEPSCOPE_OK) {
        grpc_call_fail(call, GRPC_INVALID_ARGUMENT, error.message);
    } else if (!is_admitted(self, &served->request)) {
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, "that trigger is off, or has fired lately");
    } else if (capture_job(served, NULL, &error) != STEPSCOPE_OK) {
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, error.message);
    } else {
        return;
    }
    free(served);
}
