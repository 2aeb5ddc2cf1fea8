#include "agent/api/status_routes.h"

#include "agent/api/prometheus.h"
#include "capture/status_poll.h"
#include "wire/json_writer.h"

#include <stdlib.h>

typedef void status_reply(const agent_api *api, const json_t *workers,
                          struct evhttp_request *request);

typedef struct status_question {
    agent_api *api;
    struct evhttp_request *request;
    status_reply *reply;
} status_question;

static void reply_json(const agent_api *api, const json_t *workers, struct evhttp_request *request)
{
    buffer body = {0};
    json_writer json = {&body};
    json_begin_object(&json, NULL);
    json_write_text(&json, "version", STEPSCOPE_VERSION);
    json_write_text(&json, "launcher", api->core->place.launcher);
    json_write_text(&json, "logdir", api->core->place.logdir);
    json_write_text(&json, "run", api->journal->run_name);
    json_write_int(&json, "world_size", trainer_list_world_size(api->trainers));
    json_write_bool(&json, "capturing", job_capture_is_recording(api->job));
    json_write_raw(&json, "workers", SPAN(""));
    json_append_to(&body, workers);
    json_end_object(&json);
    http_reply_json(request, 200, &body);
}

static void reply_metrics(const agent_api *api, const json_t *workers,
                          struct evhttp_request *request)
{
    (void)api;
    buffer body = {0};
    prometheus_write(workers, &body);
    http_reply(request, body.failed ? 500 : 200, "text/plain; version=0.0.4; charset=utf-8",
               buffer_span(&body));
    buffer_release(&body);
}

static void on_polled(json_t *workers, void *context)
{
    status_question *question = context;
    question->reply(question->api, workers, question->request);
    question->api->core->holds--;
    free(question);
}

static void poll_job(agent_api *api, struct evhttp_request *request, status_reply *reply)
{
    node_list nodes = {0};
    status_question *question = malloc(sizeof *question);
    if (question != NULL && membership_list(api->job->members, &nodes, NULL) == STEPSCOPE_OK &&
        status_poll_start(api->core->loop, nodes.items, nodes.count, api->core->place.token,
                          on_polled, question, NULL) == STEPSCOPE_OK) {
        *question = (status_question){api, request, reply};
        api->core->holds++;
    } else {
        free(question);
        http_reply_error(request, 503, "out of memory");
    }
    free(nodes.items);
}

void route_status(agent_api *api, struct evhttp_request *request)
{
    poll_job(api, request, reply_json);
}

void route_metrics(agent_api *api, struct evhttp_request *request)
{
    poll_job(api, request, reply_metrics);
}
