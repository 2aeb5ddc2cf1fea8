/* A capture is always written to local disk first. Where the logdir is gs://, or the environment
 * names a Vertex AI TensorBoard, it is sent on from there. */
#pragma once

#include "base/buffer.h"

/* Appends the local folder that stands in for `logdir`: itself, or its spool if it is gs://.
 * Captures go to <that>/plugins/profile/<session>/. Never touches the network. */
stepscope_status publish_local_logdir(const char *logdir, buffer *out, stepscope_error *error);

/* Whether publish_pending() has anything to do for captures of this logdir. No network. */
bool publish_is_needed(const char *logdir);

/* Sends every capture that is not sent yet, also those of an earlier process. Blocks, with
 * retries, so call it off the event loop. After a failure it is safe to call again. */
stepscope_status publish_pending(const char *logdir, stepscope_error *error);
