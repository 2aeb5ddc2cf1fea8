#include "agent/own_capture.h"

#include "agent/delivery.h"
#include "agent/recording.h"
#include "net/query.h"

#include <stdlib.h>

typedef struct own_capture {
    trainer *trainer;
    int64_t id;
    char *logdir;
    profile_call call;
    recording *recording;
} own_capture;

static void answer(trainer *source, const char *type, int64_t id, const char *key,
                   const char *value)
{
    control_message message;
    control_begin(&message, type);
    control_add_int(&message, "id", id);
    control_add(&message, key, value);
    (void)trainer_send(source, &message);
}

static void free_capture(own_capture *self)
{
    trainer_release(self->trainer);
    free(self->logdir);
    free(self);
}

static void on_started(void *context)
{
    own_capture *self = context;
    answer(self->trainer, "capturing", self->id, "worker", self->trainer->name);
}

static void on_saved(const capture_result *result, upload_state upload, const char *upload_message,
                     void *context)
{
    (void)upload;
    (void)upload_message;
    own_capture *self = context;
    answer(self->trainer, "captured", self->id, result->folder != NULL ? "path" : "error",
           result->folder != NULL ? result->folder : result->failure.message);
    free_capture(self);
}

static void on_recorded(buffer *reply, void *context)
{
    own_capture *self = context;
    self->trainer->own_capture = NULL;
    delivery_plan plan = {self->logdir[0] != '\0' ? self->logdir : NULL, on_saved, self};
    delivery_save_reply(self->trainer->agent, reply, &self->call, &plan);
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
    stepscope_status status = capture_request_parse(buffer_span(&query), out, error);
    buffer_release(&query);
    return status;
}

static stepscope_status start(own_capture *self, const control_message *message,
                              stepscope_error *error)
{
    if (self->logdir == NULL) {
        return error_no_memory(error);
    }
    TRY(read_request(message, &self->call.request, error));
    if (self->trainer->own_capture != NULL || self->trainer->is_recording) {
        return error_set(error, STEPSCOPE_BUSY, CAPTURE_BUSY_MESSAGE);
    }
    self->call.start_unix_ns = clock_unix_ns();
    recording_plan plan = {&self->call, self->trainer, on_started, on_recorded, self};
    return recording_start(self->trainer->agent, &plan, &self->recording, error);
}

void own_capture_begin(trainer *source, const control_message *message)
{
    int64_t id = control_get_int(message, "id", 0);
    own_capture *self = calloc(1, sizeof *self);
    if (self == NULL) {
        answer(source, "captured", id, "error", "out of memory");
        return;
    }
    self->trainer = trainer_retain(source);
    self->id = id;
    self->logdir = strdup(control_get(message, "logdir", ""));
    stepscope_error error;
    if (start(self, message, &error) == STEPSCOPE_OK) {
        source->own_capture = self;
    } else {
        answer(source, "captured", id, "error", error.message);
        free_capture(self);
    }
}

void own_capture_finish(trainer *source)
{
    if (source->own_capture != NULL) {
        recording_stop(source->own_capture->recording);
    }
}
