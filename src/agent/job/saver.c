#include "agent/job/saver.h"

#include "agent/job/retention.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/temporary.h"
#include "capture/reply_store.h"
#include "store/publish.h"

#include <stdlib.h>

/* Vertex AI's page refreshes as soon as it has the reply, so a quick upload is waited for. */
#define UPLOAD_TIMEOUT_NS (10 * NS_PER_SECOND)
#define UPLOAD_RETRY_NS (60 * NS_PER_SECOND)

typedef struct saving {
    saver *owner;
    save_plan plan;
    char *logdir;
    bool has_reply;
    spool reply;
    capture_result result;
    bool is_told;
    stepscope_error upload_error;
    char sent_as[SESSION_NAME_CAPACITY]; /* The loop may read `result` during the upload. */
    net_timer timeout;
    net_work work;
} saving;

void saver_announce(const capture_result *result)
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

static void tell(const save_plan *plan, const capture_result *result, upload_state upload,
                 const char *upload_message)
{
    if (plan->done != NULL) {
        plan->done(result, upload, upload_message, plan->context);
    } else {
        saver_announce(result);
    }
}

static void tell_once(saving *self, upload_state upload)
{
    if (!self->is_told) {
        self->is_told = true;
        tell(&self->plan, &self->result, upload,
             upload == UPLOAD_FAILED ? self->upload_error.message : "");
    }
}

static void free_saving(saving *self)
{
    self->owner->core->holds--;
    net_timer_release(&self->timeout);
    capture_result_release(&self->result);
    free(self->logdir);
    free(self);
}

static void on_timeout(void *context)
{
    tell_once(context, UPLOAD_PENDING);
}

static void upload(void *context)
{
    saving *self = context;
    if (publish_pending(self->logdir, &self->upload_error) == STEPSCOPE_OK) {
        self->upload_error = (stepscope_error){0};
    }
    memcpy(self->sent_as, self->result.session, sizeof self->sent_as);
    publish_follow_move(self->logdir, self->sent_as);
}

static void on_uploaded(void *context)
{
    saving *self = context;
    capture_result_rename(&self->result, self->sent_as);
    bool has_failed = self->upload_error.status != STEPSCOPE_OK;
    if (has_failed && self->result.folder != NULL) {
        log_line("the upload failed, and the capture is kept on local disk for another try: %s",
                 self->upload_error.message);
    }
    if (has_failed) {
        self->owner->next_upload_ns = clock_monotonic_ns() + UPLOAD_RETRY_NS;
    }
    tell_once(self, has_failed ? UPLOAD_FAILED : UPLOAD_DONE);
    free_saving(self);
}

static void submit(saving *self, net_callback *run, net_callback *done)
{
    self->work = (net_work){.run = run, .done = done, .context = self};
    net_loop_submit(self->owner->core->loop, &self->work);
}

char *saver_spare_logdir(void)
{
    buffer path = {0};
    bool is_found = file_cache_folder("deaths", &path, NULL) == STEPSCOPE_OK;
    if (!is_found) {
        buffer_release(&path);
        is_found = temporary_user_folder("stepscope-deaths", &path);
    }
    char *whole = is_found ? cluster_whole_logdir(buffer_text(&path)) : NULL;
    buffer_release(&path);
    return whole;
}

static void write_reply(saving *self)
{
    capture_result *result = &self->result;
    reply_save_as_capture(&self->reply, self->logdir, result);
    char *spare = result->folder == NULL && result->request.trigger == TRIGGER_DEATH &&
                          result->failure.status != STEPSCOPE_NOT_FOUND
                      ? saver_spare_logdir()
                      : NULL;
    if (spare != NULL) {
        log_line("%s; trying %s instead", result->failure.message, spare);
        free(self->logdir);
        self->logdir = spare;
        capture_result_release(result);
        result->failure = (stepscope_error){0};
        reply_save_as_capture(&self->reply, self->logdir, result);
    }
}

static void save(void *context)
{
    saving *self = context;
    if (self->reply.tail.failed) {
        (void)error_no_memory(&self->result.failure);
    } else if (self->has_reply) {
        write_reply(self);
    }
    spool_release(&self->reply);
    if (self->result.folder != NULL && self->result.request.trigger != TRIGGER_REQUEST) {
        retention_enforce(self->logdir, self->owner->retained_bytes, self->result.session);
    }
}

static void on_saved(void *context)
{
    saving *self = context;
    if (self->result.request.trigger != TRIGGER_REQUEST) {
        self->owner->triggered_bytes += self->result.bytes;
    }
    save_listener listener = self->owner->listener;
    if (listener.hear != NULL && self->result.folder != NULL &&
        strcmp(self->logdir, self->owner->core->place.logdir) == 0) {
        listener.hear(listener.context, &self->result);
    }
    if (self->result.folder == NULL || !publish_is_needed(self->logdir)) {
        tell_once(self, UPLOAD_NONE);
        free_saving(self);
        return;
    }
    net_timer_set(&self->timeout, UPLOAD_TIMEOUT_NS);
    submit(self, upload, on_uploaded);
}

static saving *new_saving(saver *owner, const save_plan *plan)
{
    saving *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return NULL;
    }
    owner->core->holds++;
    self->owner = owner;
    self->plan = *plan;
    self->logdir = strdup(plan->logdir != NULL ? plan->logdir : owner->core->place.logdir);
    if (self->logdir == NULL ||
        !net_timer_init(&self->timeout, owner->core->loop, on_timeout, self)) {
        free_saving(self);
        return NULL;
    }
    return self;
}

void saver_follow_up(saver *owner, capture_result *result, const save_plan *plan)
{
    saving *self = new_saving(owner, plan);
    if (self == NULL) {
        tell(plan, result, UPLOAD_NONE, "");
        return;
    }
    self->result = *result;
    *result = (capture_result){0};
    submit(self, save, on_saved);
}

void saver_save_reply(saver *owner, spool *reply, const profile_call *call, const save_plan *plan)
{
    capture_result result = {.request = call->request, .start_unix_ns = call->start_unix_ns};
    saving *self = new_saving(owner, plan);
    if (self == NULL) {
        (void)error_no_memory(&result.failure);
        tell(plan, &result, UPLOAD_NONE, "");
        spool_release(reply);
        return;
    }
    self->result = result;
    self->has_reply = true;
    self->reply = *reply;
    *reply = (spool){0};
    submit(self, save, on_saved);
}

static void resume_uploads(saver *owner)
{
    owner->next_upload_ns = 0;
    saving *self =
        publish_is_needed(owner->core->place.logdir) ? new_saving(owner, &(save_plan){0}) : NULL;
    if (self != NULL) {
        self->is_told = true;
        submit(self, upload, on_uploaded);
    }
}

static void probe_logdir(void *context)
{
    saving *self = context;
    stepscope_error error;
    self->result.failure.status = capture_staging_probe(self->logdir, &error);
    if (self->result.failure.status != STEPSCOPE_OK) {
        char *spare = saver_spare_logdir();
        log_line("%s; only `stepscope capture --logdir` will work, and a crash will be saved in %s",
                 error.message, spare != NULL ? spare : "no other place");
        free(spare);
    }
}

static void on_probed(void *context)
{
    saving *self = context;
    self->owner->is_probing = false;
    self->owner->is_logdir_refused = self->result.failure.status != STEPSCOPE_OK;
    free_saving(self);
}

void saver_start(saver *owner)
{
    saving *self = new_saving(owner, &(save_plan){0});
    if (self != NULL) {
        owner->is_probing = true;
        submit(self, probe_logdir, on_probed);
    }
    resume_uploads(owner);
}

void saver_poll(saver *owner, int64_t now_ns)
{
    if (owner->next_upload_ns != 0 && now_ns > owner->next_upload_ns) {
        resume_uploads(owner);
    }
}
