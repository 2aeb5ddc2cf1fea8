/* Turns a trigger into a capture. The chief is asked to save every worker; if it cannot, this node
 * saves its own. Both hold a trigger back that has fired lately. */
#pragma once

#include "agent/capture/node_capture.h"
#include "agent/job/job_capture.h"
#include "agent/trigger/settings.h"

typedef struct trigger_captures {
    trigger_settings settings;
    trainer_list *trainers;
    node_captures *node;
    job_captures *job;
    trigger_limiter fired;    /* By this node. */
    trigger_limiter admitted; /* By the chief, from any node. */
    int64_t death_admitted_ns;
} trigger_captures;

/* For the past `last_ms`. The caller adds the reason. */
capture_request trigger_request(const trainer *cause, trigger_kind kind, double last_ms);

/* Whether a peer's checkpoint on this node is what the request's stall waited for. */
bool trigger_is_peers_checkpoint(const trigger_captures *self, const capture_request *request);

/* False, with nothing done, if that trigger is off or is held back. */
bool trigger_fire(trigger_captures *self, trainer *cause, const capture_request *request);

/* The chief's side. It answers when the capture is saved. */
void trigger_serve(trigger_captures *self, grpc_call *call);
