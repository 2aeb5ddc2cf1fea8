/* The chief's HTTP routes, from the caller's side. These block. */
#pragma once

#include "capture/request.h"
#include "capture/target.h"

#define ROUTE_CAPTURE "/profile/capture_profile"
#define ROUTE_STOP "/profile/stop_capture"
#define ROUTE_DOWNLOAD "/profile/download"
#define ROUTE_STATUS "/profile/status"

/* Appends the JSON that a route answers with. */
stepscope_status chief_get(const capture_target *target, const char *route, const char *query,
                           int timeout_seconds, buffer *reply, stepscope_error *error);

/* Asks for a capture. With a `logdir` the chief only holds it, and it is fetched to there; the
 * reply's session and path are then the copy's. `caller` names the capture for ROUTE_STOP and
 * ROUTE_DOWNLOAD. */
stepscope_status chief_capture(const capture_target *target, const capture_request *request,
                               const char *caller, const char *logdir, buffer *reply,
                               stepscope_error *error);
