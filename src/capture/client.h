/* Capturing and watching a job from outside it: for the commands and the dashboard. These block,
 * and may be called from any thread. */
#pragma once

#include "capture/request.h"
#include "capture/target.h"

#include <stdatomic.h>

/* Appends the chief's reply, or one of the same form; see capture_result_write_reply(). A capture
 * that failed is such a reply too. With a `logdir` the capture is saved there, and otherwise in
 * the job's, or for workers in ./logs. Setting `*stop`, even from a signal handler, ends the
 * recording early and keeps the data. */
stepscope_status client_capture(const capture_target *target, const capture_request *request,
                                const char *logdir, const atomic_bool *stop, buffer *reply,
                                stepscope_error *error);

/* Appends the JSON of the chief's /profile/status. For workers it holds only "workers". */
stepscope_status client_status(const capture_target *target, buffer *reply, stepscope_error *error);
