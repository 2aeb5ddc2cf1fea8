/* Turns a trigger into a capture. The chief is asked to save every worker; if it cannot, this node
 * saves its own. */
#pragma once

#include "agent/trainer.h"
#include "capture/request.h"

/* Does nothing if that trigger is off, or has fired too lately. */
void alarm_raise(trainer *source, const capture_request *request);

/* The chief's side. It answers when the capture is saved. */
void alarm_serve_trigger(grpc_call *call, void *context);
