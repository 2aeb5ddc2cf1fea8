#include "agent/delivery.h"

#include "agent/budget.h"
#include "base/clock.h"
#include "base/log.h"
#include "capture/reply_store.h"
#include "store/publish.h"

#include <stdlib.h>

/* Vertex AI's page refreshes as soon as it has the reply, so a quick upload is waited for. */
#define UPLOAD_PATIENCE_NS (10 * NS_PER_SECOND)
#define UPLOAD_RETRY_NS (60 * NS_PER_SECOND)

typedef struct delivery {
    agent *agent;
    delivery_plan plan;
    char *logdir;
    bool has_reply;
    buffer reply;
    capture_result result;
    bool is_told;
    stepscope_error upload_error;
    net_timer patience;
    net_work work;
} delivery;

void delivery_announce(const capture_result *result)
{
    const capture_request *request = &result->request;
    const char *why =
        request->trigger == TRIGGER_REQUEST ? "the caller went away" : request->reason;
    if (result->folder != NULL) {
        log_line("%s; saved %s", why, result->folder);
    } else if (result->failure.status != STEPSCOPE_NOT_FOUND) {
        log_line("%s; no capture was saved: %s", why, result->failure.message);
    }
}

static void tell(const delivery_plan *plan, const capture_result *result, upload_state upload,
                 const char *upload_message)
{
    if (plan->done != NULL) {
        plan->done(result, upload, upload_message, plan->context);
    } else {
        delivery_announce(result);
    }
}

static void tell_once(delivery *self, upload_state upload)
{
    if (!self->is_told) {
        self->is_told = true;
        tell(&self->plan, &self->result, upload,
             upload == UPLOAD_FAILED ? self->upload_error.message : "");
    }
}

static void free_delivery(delivery *self)
{
    self->agent->holds--;
    net_timer_release(&self->patience);
    capture_result_release(&self->result);
    free(self->logdir);
    free(self);
}

static void on_impatience(void *context)
{
    tell_once(context, UPLOAD_PENDING);
}

static void upload(void *context)
{
    delivery *self = context;
    if (publish_pending(self->logdir, &self->upload_error) == STEPSCOPE_OK) {
        self->upload_error = (stepscope_error){0};
    }
}

static void on_uploaded(void *context)
{
    delivery *self = context;
    bool has_failed = self->upload_error.status != STEPSCOPE_OK;
    if (has_failed && self->result.folder != NULL) {
        log_line("the upload failed, and the capture is kept on local disk for another try: %s",
                 self->upload_error.message);
    }
    if (has_failed) {
        self->agent->next_upload_ns = clock_monotonic_ns() + UPLOAD_RETRY_NS;
    }
    tell_once(self, has_failed ? UPLOAD_FAILED : UPLOAD_DONE);
    free_delivery(self);
}

static void submit(delivery *self, net_callback *run, net_callback *done)
{
    self->work = (net_work){.run = run, .done = done, .context = self};
    net_loop_submit(self->agent->loop, &self->work);
}

static void save(void *context)
{
    delivery *self = context;
    if (self->reply.failed) {
        (void)error_no_memory(&self->result.failure);
    } else if (self->has_reply) {
        reply_save_as_capture(buffer_span(&self->reply), self->logdir, &self->result);
    }
    buffer_release(&self->reply);
    if (self->result.folder != NULL && self->result.request.trigger != TRIGGER_REQUEST) {
        budget_enforce(self->logdir, self->agent->triggers.budget_bytes, self->result.session);
    }
}

static void on_saved(void *context)
{
    delivery *self = context;
    if (self->result.request.trigger != TRIGGER_REQUEST) {
        self->agent->triggered_bytes += self->result.bytes;
    }
    if (self->result.folder == NULL || !publish_is_needed(self->logdir)) {
        tell_once(self, UPLOAD_NONE);
        free_delivery(self);
        return;
    }
    net_timer_set(&self->patience, UPLOAD_PATIENCE_NS);
    submit(self, upload, on_uploaded);
}

static delivery *new_delivery(agent *owner, const delivery_plan *plan)
{
    delivery *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return NULL;
    }
    owner->holds++;
    self->agent = owner;
    self->plan = *plan;
    self->logdir = strdup(plan->logdir != NULL ? plan->logdir : owner->place.logdir);
    if (self->logdir == NULL ||
        !net_timer_init(&self->patience, owner->loop, on_impatience, self)) {
        free_delivery(self);
        return NULL;
    }
    return self;
}

void delivery_follow_up(agent *owner, capture_result *result, const delivery_plan *plan)
{
    delivery *self = new_delivery(owner, plan);
    if (self == NULL) {
        tell(plan, result, UPLOAD_NONE, "");
        return;
    }
    self->result = *result;
    *result = (capture_result){0};
    submit(self, save, on_saved);
}

void delivery_save_reply(agent *owner, buffer *reply, const profile_call *call,
                         const delivery_plan *plan)
{
    capture_result result = {.request = call->request, .start_unix_ns = call->start_unix_ns};
    delivery *self = new_delivery(owner, plan);
    if (self == NULL) {
        (void)error_no_memory(&result.failure);
        tell(plan, &result, UPLOAD_NONE, "");
        buffer_release(reply);
        return;
    }
    self->result = result;
    self->has_reply = true;
    self->reply = *reply;
    *reply = (buffer){0};
    submit(self, save, on_saved);
}

void delivery_resume_uploads(agent *owner)
{
    owner->next_upload_ns = 0;
    delivery *self =
        publish_is_needed(owner->place.logdir) ? new_delivery(owner, &(delivery_plan){0}) : NULL;
    if (self != NULL) {
        self->is_told = true;
        submit(self, upload, on_uploaded);
    }
}

void delivery_retry_uploads(agent *owner, int64_t now_ns)
{
    if (owner->next_upload_ns != 0 && now_ns > owner->next_upload_ns) {
        delivery_resume_uploads(owner);
    }
}
