#include "agent/job/in_process_capture.h"

#include "net/query.h"

#include <stdlib.h>

/* One trainer's. */
typedef struct in_process_captures {
    trainer *trainer;
    node_captures *captures;
    saver *saver;
    node_capture *recording; /* NULL unless one is. */
} in_process_captures;

typedef struct in_process_capture {
    in_process_captures *owner; /* Lives as long as its trainer, which this retains. */
    int64_t id;
    char *logdir;
    profile_call call;
} in_process_capture;

static void answer(trainer *asker, int64_t id, const char *key, const char *value, const char *note)
{
    control_message message;
    control_begin(&message, key == NULL ? "capturing" : "captured");
    control_add_int(&message, "id", id);
    control_add(&message, key, value);
    control_add(&message, "message", note);
    (void)trainer_send(asker, &message);
}

static void free_capture(in_process_capture *self)
{
    trainer_release(self->owner->trainer);
    free(self->logdir);
    free(self);
}

static void on_started(void *context)
{
    in_process_capture *self = context;
    answer(self->owner->trainer, self->id, NULL, NULL, NULL);
}

static void on_saved(const capture_result *result, upload_state upload, const char *upload_message,
                     void *context)
{
    (void)upload;
    (void)upload_message;
    in_process_capture *self = context;
    answer(self->owner->trainer, self->id, result->folder != NULL ? "path" : "error",
           result->folder != NULL ? result->folder : result->failure.message,
           result->workers.count > 0 ? result->workers.items[0].message : NULL);
    free_capture(self);
}

static void on_recorded(spool *reply, void *context)
{
    in_process_capture *self = context;
    self->owner->recording = NULL;
    save_plan plan = {self->logdir[0] != '\0' ? self->logdir : NULL, on_saved, self};
    saver_save_reply(self->owner->saver, reply, &self->call, &plan);
}

/* The message's keys are those of the chief's route. */
static stepscope_status read_request(const control_message *message, capture_request *out,
                                     stepscope_error *error)
{
    buffer query = {0};
    for (const char *field = NULL; (field = control_next(message, field)) != NULL;) {
        span value = span_of(field);
        span key = span_take_until(&value, '=');
        char name[32] = "";
        memcpy(name, key.data, MIN_OF(key.size, sizeof name - 1));
        query_add(&query, name, value.size > 0 ? value.data : "");
    }
    query_add_int(&query, "duration", CAPTURE_MAX_DURATION_MS);
    stepscope_status status = query.failed ? error_no_memory(error)
                                           : capture_request_parse(buffer_span(&query), out, error);
    buffer_release(&query);
    return status;
}

static stepscope_status start(in_process_capture *self, const control_message *message,
                              stepscope_error *error)
{
    in_process_captures *owner = self->owner;
    if (self->logdir == NULL) {
        return error_no_memory(error);
    }
    TRY(read_request(message, &self->call.request, error));
    if (owner->recording != NULL || owner->trainer->is_recording) {
        return error_set(error, STEPSCOPE_BUSY, CAPTURE_BUSY_MESSAGE);
    }
    self->call.start_unix_ns = clock_unix_ns();
    node_capture_plan plan = {&self->call, owner->trainer, on_started, on_recorded, self};
    return node_capture_start(owner->captures, &plan, &owner->recording, error);
}

static void begin(in_process_captures *owner, const control_message *message)
{
    int64_t id = control_get_int(message, "id", 0);
    in_process_capture *self = calloc(1, sizeof *self);
    if (self == NULL) {
        answer(owner->trainer, id, "error", "out of memory", NULL);
        return;
    }
    trainer_retain(owner->trainer);
    self->owner = owner;
    self->id = id;
    self->logdir = strdup(control_get(message, "logdir", ""));
    stepscope_error error;
    if (start(self, message, &error) != STEPSCOPE_OK) {
        answer(owner->trainer, id, "error", error.message, NULL);
        free_capture(self);
    }
}

static void on_message(void *context, const control_message *message)
{
    in_process_captures *self = context;
    if (control_is(message, "capture")) {
        begin(self, message);
    } else if (control_is(message, "finish") && self->recording != NULL) {
        node_capture_stop(self->recording);
    }
}

bool in_process_captures_attach(trainer *watched, node_captures *captures, saver *saving)
{
    static const trainer_observer OBSERVER = {.on_message = on_message, .release = free};
    in_process_captures *self = malloc(sizeof *self);
    if (self == NULL) {
        return false;
    }
    *self = (in_process_captures){watched, captures, saving};
    return trainer_observe(watched, &OBSERVER, self);
}
