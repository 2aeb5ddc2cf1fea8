#include "agent/hosted_routes.h"

#include "agent/scratch.h"
#include "agent/trainer.h"
#include "base/file.h"
#include "base/text.h"

#include <event2/buffer.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { PATIENCE_SECONDS = 30, MAX_RESPONSE_BYTES = 64 << 20 };

typedef struct hosted_call {
    struct evhttp_request *request;
    char *folder;
    trainer_listener listener;
    net_timer patience;
} hosted_call;

static void free_call(hosted_call *self)
{
    trainer_stop_listening(&self->listener);
    net_timer_release(&self->patience);
    scratch_remove(self->folder);
    free(self);
}

static void on_silence(void *context)
{
    hosted_call *self = context;
    http_reply_error(self->request, 504, "the plugin did not answer");
    free_call(self);
}

static void hear(void *context, const control_message *message)
{
    hosted_call *self = context;
    if (message == NULL) {
        on_silence(self);
        return;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/response", self->folder);
    buffer body = {0};
    stepscope_error error;
    stepscope_status status = file_read(path, MAX_RESPONSE_BYTES, &body, &error);
    int64_t code = control_get_int(message, "status", 200);
    const char *type = control_get(message, "content_type", "text/plain");
    if (status != STEPSCOPE_OK && status != STEPSCOPE_NOT_FOUND) {
        http_reply_error(self->request, 500, error.message);
    } else if (code < 200 || code > 599 || strpbrk(type, "\r\n") != NULL) {
        http_reply_error(self->request, 500, "the plugin's status or content type is not valid");
    } else {
        http_reply(self->request, (int)code, type, buffer_span(&body));
    }
    buffer_release(&body);
    free_call(self);
}

static stepscope_status ask(hosted_call *self, trainer *host, const char *plugin, const char *route,
                            stepscope_error *error)
{
    if (!net_timer_init(&self->patience, host->agent->loop, on_silence, self)) {
        return error_no_memory(error);
    }
    if ((self->folder = agent_make_scratch(host->agent, error)) == NULL) {
        return error->status;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/request", self->folder);
    struct evbuffer *input = evhttp_request_get_input_buffer(self->request);
    span body = {(const char *)evbuffer_pullup(input, -1), evbuffer_get_length(input)};
    TRY(file_write_whole(path, body, FILE_KEEP_EXISTING, error));

    control_message question;
    trainer_begin_question(host, &self->listener, "route", &question);
    control_add(&question, "folder", self->folder);
    control_add(&question, "plugin", plugin);
    control_add(&question, "path", route);
    control_add(&question, "method", http_method(self->request));
    control_add(&question, "query", http_query(self->request).data);
    if (!trainer_send(host, &question)) {
        return error_set(error, STEPSCOPE_BUSY, "the trainer is not reading its messages");
    }
    net_timer_set(&self->patience, PATIENCE_SECONDS * NS_PER_SECOND);
    return STEPSCOPE_OK;
}

/* The part of `path` below /<plugin>, if that is one of its routes; or NULL. */
static const char *route_of(const hosted_plugin *plugin, const char *path)
{
    size_t size = strlen(plugin->name);
    if (path[0] != '/' || strncmp(path + 1, plugin->name, size) != 0) {
        return NULL;
    }
    return span_list_has(span_of(plugin->routes), ',', path + 1 + size) ? path + 1 + size : NULL;
}

static void forward(trainer *host, const char *plugin, const char *route,
                    struct evhttp_request *request)
{
    hosted_call *self = calloc(1, sizeof *self);
    if (self == NULL) {
        http_reply_error(request, 503, "out of memory");
        return;
    }
    self->request = request;
    self->listener = (trainer_listener){.hear = hear, .context = self};
    stepscope_error error;
    if (ask(self, host, plugin, route, &error) != STEPSCOPE_OK) {
        http_reply_error(request, 503, error.message);
        free_call(self);
    }
}

bool hosted_route_serve(agent *owner, struct evhttp_request *request)
{
    trainer *each = NULL;
    TAILQ_FOREACH (each, &owner->trainers, siblings) {
        for (size_t i = 0; i < each->plugins.count && each->state == TRAINER_RUNNING; i++) {
            const char *route = route_of(&each->plugins.items[i], http_path(request));
            if (route != NULL) {
                forward(each, each->plugins.items[i].name, route, request);
                return true;
            }
        }
    }
    return false;
}
