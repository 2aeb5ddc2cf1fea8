/* Sends captures on from local disk: to the logdir if that is a bucket, and to a Vertex AI
 * TensorBoard if the environment names one.
 *
 * A capture is always written to local disk first, so that an outage cannot lose it. For a bucket
 * it goes to a spool, a folder in the cache that is laid out like the logdir, and leaves the spool
 * once it has arrived everywhere. In a local logdir it stays, and an empty file in the cache
 * records that the TensorBoard has it. All state is on disk, so any later process can finish. */
#pragma once

#include "base/buffer.h"
#include "store/session_name.h"

/* Appends the local folder that stands in for `logdir`: itself, or its spool if it is remote.
 * Captures go to <that>/plugins/profile/<session>/. Never touches the network. */
stepscope_status publish_local_logdir(const char *logdir, buffer *out, stepscope_error *error);

/* Whether publish_pending() has anything to do for captures of this logdir. No network. */
bool publish_is_needed(const char *logdir);

/* Sends every capture that is not sent yet, also those of an earlier process. Blocks, with
 * retries, so call it off the event loop. After a failure it is safe to call again. */
stepscope_status publish_pending(const char *logdir, stepscope_error *error);

/* If a capture was sent under a later name, because its own was taken in the bucket, changes
 * `session` to that. It tells so once. */
void publish_follow_move(const char *logdir, char session[SESSION_NAME_CAPACITY]);
