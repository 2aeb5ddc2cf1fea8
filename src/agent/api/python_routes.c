#include "agent/api/python_routes.h"

#include "base/file.h"
#include "base/text.h"

#include <event2/buffer.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { TIMEOUT_SECONDS = 30, MAX_RESPONSE_BYTES = 64 << 20 };

typedef struct python_call {
    agent_core *core;
    struct evhttp_request *request;
    char *folder;
    trainer_question question;
    net_timer timeout;
} python_call;

static void free_call(python_call *self)
{
    trainer_forget_question(&self->question);
    net_timer_release(&self->timeout);
    core_remove_folder(self->core, self->folder);
    free(self);
}

static void on_silence(void *context)
{
    python_call *self = context;
    http_reply_error(self->request, 504, "the plugin did not answer");
    free_call(self);
}

static void hear(void *context, const control_message *message)
{
    python_call *self = context;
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

static stepscope_status ask(python_call *self, trainer *server, const char *plugin,
                            const char *route, stepscope_error *error)
{
    if (!net_timer_init(&self->timeout, server->core->loop, on_silence, self)) {
        return error_no_memory(error);
    }
    if ((self->folder = core_make_folder(server->core, error)) == NULL) {
        return error->status;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/request", self->folder);
    struct evbuffer *input = evhttp_request_get_input_buffer(self->request);
    span body = {(const char *)evbuffer_pullup(input, -1), evbuffer_get_length(input)};
    TRY(file_write_whole(path, body, FILE_KEEP_EXISTING, error));

    control_message message;
    trainer_begin_question(server, &self->question, "route", &message);
    control_add(&message, "folder", self->folder);
    control_add(&message, "plugin", plugin);
    control_add(&message, "path", route);
    control_add(&message, "method", http_method(self->request));
    control_add(&message, "query", http_query(self->request).data);
    if (!trainer_send(server, &message)) {
        return error_set(error, STEPSCOPE_BUSY, "the trainer is not reading its messages");
    }
    net_timer_set(&self->timeout, TIMEOUT_SECONDS * NS_PER_SECOND);
    return STEPSCOPE_OK;
}

/* The part of `path` below /<plugin>, if that is one of its routes; or NULL. */
static const char *route_of(const python_plugin *plugin, const char *path)
{
    size_t size = strlen(plugin->name);
    if (path[0] != '/' || strncmp(path + 1, plugin->name, size) != 0) {
        return NULL;
    }
    return span_list_has(span_of(plugin->routes), ',', path + 1 + size) ? path + 1 + size : NULL;
}

static void forward(trainer *server, const char *plugin, const char *route,
                    struct evhttp_request *request)
{
    python_call *self = calloc(1, sizeof *self);
    if (self == NULL) {
        http_reply_error(request, 503, "out of memory");
        return;
    }
    self->core = server->core;
    self->request = request;
    self->question = (trainer_question){.hear = hear, .context = self};
    stepscope_error error;
    if (ask(self, server, plugin, route, &error) != STEPSCOPE_OK) {
        http_reply_error(request, 503, error.message);
        free_call(self);
    }
}

void route_to_python(agent_api *api, struct evhttp_request *request)
{
    FOR_EACH_TRAINER (each, api->trainers) {
        for (size_t i = 0; i < each->plugins.count && each->state == TRAINER_RUNNING; i++) {
            const char *route = route_of(&each->plugins.items[i], http_path(request));
            if (route != NULL) {
                forward(each, each->plugins.items[i].name, route, request);
                return;
            }
        }
    }
    http_reply(request, 404, "text/plain", SPAN("Not Found"));
}
