#include "agent/status_routes.h"

#include "agent/job_capture.h"
#include "agent/membership.h"
#include "agent/prometheus.h"
#include "capture/status_poll.h"
#include "wire/json_writer.h"

#include <stdlib.h>

typedef void status_reply(const agent *owner, const json_t *workers,
                          struct evhttp_request *request);

typedef struct status_question {
    agent *agent;
    struct evhttp_request *request;
    status_reply *reply;
} status_question;

static void reply_json(const agent *owner, const json_t *workers, struct evhttp_request *request)
{
    buffer body = {0};
    json_writer json = {&body};
    json_begin_object(&json, NULL);
    json_write_text(&json, "version", STEPSCOPE_VERSION);
    json_write_text(&json, "launcher", owner->place.launcher);
    json_write_text(&json, "logdir", owner->place.logdir);
    json_write_int(&json, "world_size", owner->place.world_size);
    json_write_bool(&json, "capturing", job_capture_is_recording(owner));
    json_write_raw(&json, "workers", SPAN(""));
    json_append_to(&body, workers);
    json_end_object(&json);
    http_reply_json(request, 200, &body);
}

static void reply_metrics(const agent *owner, const json_t *workers, struct evhttp_request *request)
{
    (void)owner;
    buffer body = {0};
    prometheus_write(workers, &body);
    http_reply(request, body.failed ? 500 : 200, "text/plain; version=0.0.4; charset=utf-8",
               buffer_span(&body));
    buffer_release(&body);
}

static void on_polled(json_t *workers, void *context)
{
    status_question *question = context;
    question->reply(question->agent, workers, question->request);
    question->agent->holds--;
    free(question);
}

static void poll_job(agent *owner, struct evhttp_request *request, status_reply *reply)
{
    node_list nodes = {0};
    status_question *question = malloc(sizeof *question);
    if (question != NULL && membership_list(owner, &nodes, NULL) == STEPSCOPE_OK &&
        status_poll_start(owner->loop, nodes.items, nodes.count, owner->place.token, on_polled,
                          question, NULL) == STEPSCOPE_OK) {
        *question = (status_question){owner, request, reply};
        owner->holds++;
    } else {
        free(question);
        http_reply_error(request, 503, "out of memory");
    }
    free(nodes.items);
}

void route_status(agent *owner, struct evhttp_request *request)
{
    poll_job(owner, request, reply_json);
}

void route_metrics(agent *owner, struct evhttp_request *request)
{
    poll_job(owner, request, reply_metrics);
}
