#include "agent/api/capture_routes.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/temporary.h"
#include "base/text.h"
#include "net/query.h"

#include <event2/buffer.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FETCH_TIMEOUT_NS (30 * NS_PER_SECOND)

/* A request for a capture, which lives on afterwards if the caller is to fetch the files. */
typedef struct held_capture {
    agent_api *api;
    struct evhttp_request *request;
    char caller[CALLER_CAPACITY];
    char *logdir;
    char *folder;
    net_timer timeout;
    LIST_ENTRY(held_capture) siblings;
} held_capture;

static void free_held(held_capture *self)
{
    if (self->folder != NULL) {
        LIST_REMOVE(self, siblings);
        self->api->core->holds--;
    }
    net_timer_release(&self->timeout);
    core_remove_folder(self->api->core, self->logdir);
    free(self->folder);
    free(self);
}

static void on_never_fetched(void *context)
{
    held_capture *self = context;
    if (http_server_is_sending(self->api->http)) {
        net_timer_set(&self->timeout, FETCH_TIMEOUT_NS);
        return;
    }
    log_line("the caller went away without fetching its capture; saved %s", self->folder);
    free(self->logdir);
    self->logdir = NULL;
    free_held(self);
}

static void on_captured(const capture_result *result, upload_state upload,
                        const char *upload_message, void *context)
{
    held_capture *self = context;
    buffer reply = {0};
    capture_result_write_reply(result, upload, upload_message, &reply);
    http_reply_json(self->request, 200, &reply);
    if (self->logdir == NULL || result->folder == NULL ||
        (self->folder = strdup(result->folder)) == NULL) {
        free_held(self);
        return;
    }
    LIST_INSERT_HEAD(&self->api->held_captures, self, siblings);
    self->api->core->holds++;
    net_timer_set(&self->timeout, FETCH_TIMEOUT_NS);
}

static bool query_is_true(span query, const char *name)
{
    char value[8];
    query_get_text(query, name, value, sizeof value);
    return strcmp(value, "true") == 0;
}

static stepscope_status start_capture(held_capture *self, span query, stepscope_error *error)
{
    capture_request request;
    TRY(capture_request_parse(query, &request, error));
    request.trigger = TRIGGER_REQUEST;
    query_get_text(query, "caller", self->caller, sizeof self->caller);
    if (!net_timer_init(&self->timeout, self->api->core->loop, on_never_fetched, self)) {
        return error_no_memory(error);
    }
    if (query_is_true(query, "hold") &&
        (self->logdir = temporary_folder_make(NULL, error)) == NULL) {
        return error->status;
    }
    /* Either parameter may choose among the job's nodes; neither can add one. A TPU's name, with
     * is_tpu_name, is no node's and so chooses all. */
    buffer addresses = {0};
    if (!query_get(query, "worker_list", &addresses) || addresses.size == 0) {
        query_get(query, "service_addr", &addresses);
    }
    job_capture_plan plan = {&request,     buffer_text(&addresses), self->caller,
                             self->logdir, self->logdir != NULL,    on_captured,
                             self};
    stepscope_status status = job_capture_start(self->api->job, &plan, error);
    buffer_release(&addresses);
    return status;
}

/* Vertex AI's caller expects an error as a 200 with an "error" key. */
void route_capture(agent_api *api, struct evhttp_request *request)
{
    held_capture *self = calloc(1, sizeof *self);
    if (self == NULL) {
        http_reply_error(request, 200, "out of memory");
        return;
    }
    self->api = api;
    self->request = request;
    stepscope_error error;
    if (start_capture(self, http_query(request), &error) != STEPSCOPE_OK) {
        http_reply_error(request, 200, error.message);
        free_held(self);
    }
}

static void reply_result(struct evhttp_request *request, const char *word)
{
    buffer reply = {0};
    buffer_printf(&reply, "{\"result\":\"%s\"}", word);
    http_reply_json(request, 200, &reply);
}

void route_stop_capture(agent_api *api, struct evhttp_request *request)
{
    char caller[CALLER_CAPACITY];
    query_get_text(http_query(request), "caller", caller, sizeof caller);
    if (job_capture_stop(api->job, caller)) {
        reply_result(request, "stopping");
    } else {
        http_reply_error(request, 404, "no such capture is recording");
    }
}

static bool send_file(const held_capture *held, const char *name, struct evhttp_request *request)
{
    char *path = strchr(name, '/') == NULL ? text_format("%s/%s", held->folder, name) : NULL;
    int file = path == NULL ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    free(path);
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    /* The system then sends it from the file, and our memory does not grow with it. */
    evbuffer_set_flags(body, EVBUFFER_FLAG_DRAINS_TO_FD);
    struct stat facts;
    if (file >= 0 && fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) &&
        evbuffer_add_file(body, file, 0, facts.st_size) == 0) {
        http_reply(request, 200, "application/octet-stream", SPAN(""));
        return true;
    }
    if (file >= 0) {
        close(file);
    }
    return false;
}

void route_download(agent_api *api, struct evhttp_request *request)
{
    char caller[CALLER_CAPACITY];
    query_get_text(http_query(request), "caller", caller, sizeof caller);
    held_capture *held = LIST_FIRST(&api->held_captures);
    while (held != NULL && strcmp(held->caller, caller) != 0) {
        held = LIST_NEXT(held, siblings);
    }
    buffer name = {0};
    query_get(http_query(request), "file", &name);
    if (held != NULL && query_is_true(http_query(request), "done")) {
        free_held(held);
        reply_result(request, "removed");
    } else if (held != NULL && send_file(held, buffer_text(&name), request)) {
        net_timer_set(&held->timeout, FETCH_TIMEOUT_NS);
    } else {
        http_reply_error(request, 404, "no such file is held for this caller");
    }
    buffer_release(&name);
}
