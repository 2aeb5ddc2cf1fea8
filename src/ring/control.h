/* Messages between a trainer and its agent, one a packet on a SOCK_SEQPACKET Unix socket.
 * A message is its type and then key=value fields, each ended by a NUL. Unknown types and keys
 * are ignored. Times are Unix nanoseconds. Large data goes through files in `folder`, a private
 * folder that the agent makes and removes.
 *
 * The library itself:
 *   > hello      version layout plugin logdir is_python, those of `rank`, the launcher's variables,
 *                moves=1 if it comes from another agent; the shared memory's descriptor rides along
 *   < welcome    worker, and notice (a line to print) or error; or known=1, if it moves to the
 *                agent that it is with. If its stacks are sampled: reader and pid, the ids of
 *                the agent and the trainer as the agent sees them
 *   > listen     a listening socket rides along, on which other processes will look for this agent
 *   > rank       rank world coordinator, from the framework's process group
 *   > gpus       cards, as record/cuda_cards.h describes them; now and then
 *
 * The Python package (see record/python_channel.h):
 *   > plugin     name, records=1 if it answers `start`, routes (comma list, served under /<name>/)
 *   < start      id folder start_ns steps host_tracer_level device_tracer_level
 *                python_tracer_level record_shapes profile_memory with_stack budget_mb
 *                usual_step_ns advanced_configuration (JSON)
 *                Start at start_ns. With steps > 0: at the first step boundary from then, and stop
 *                unasked after that many whole steps.
 *   > started    id time_ns (when recording began: the origin of a file that has no anchor)
 *   < stop       id
 *   > stopped    id time_ns error note is_lost expects_files spent_ns (when the budget ended it)
 *                has_steps=1 (the files hold their own step markers, so the rings' steps are left
 *                out). Also sent, with an error, when the start failed, and unasked when the
 *                budget, the user's own profiler or the exit cuts the recording short. Files left
 *                anywhere below `folder`: one *.xplane.pb is merged with the rings, and
 *                *.pt.trace.json[.gz] is kept beside it.
 *   < route      id folder plugin path method query; the body is folder/request
 *   > response   id status content_type; the body is folder/response
 *   < stacks     id
 *   > stacks     id text
 *   < position   id
 *   > position   id in_loop (absent if it is not known)
 *   > failure    kind (exception, lost_peer, interrupt or exit) text function file line time_ns
 *                fatal=1 if the script has ended of it
 *   > rate       samples_per_second or tokens_per_second
 *   > capture    id logdir and the options of `start`: records this worker alone, from now
 *   < capturing  id, once the rings and the plugin record
 *   > finish     id
 *   < captured   id, and path and message, or error
 *
 * A command that looks for the job on this machine:
 *   > where
 *   < here       job chief (its HTTP address, if this agent is the chief) logdir pid
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

enum { CONTROL_MAX_BYTES = 65536 };

typedef struct control_message {
    size_t size;
    char bytes[CONTROL_MAX_BYTES];
} control_message;

/* A value that does not fit is cut. */
void control_begin(control_message *message, const char *type);
void control_add(control_message *message, const char *key, const char *value);
void control_add_int(control_message *message, const char *key, int64_t value);

/* Makes `size` received bytes safe to read. */
void control_seal(control_message *message, size_t size);

bool control_is(const control_message *message, const char *type);
const char *control_get(const control_message *message, const char *key, const char *fallback);
int64_t control_get_int(const control_message *message, const char *key, int64_t fallback);

/* The "key=value" after `field`; the first for NULL; NULL after the last. */
const char *control_next(const control_message *message, const char *field);

/* Neither blocks, and neither raises SIGPIPE. `descriptor` rides along unless it is -1 or NULL.
 * BUSY means try again; UNAVAILABLE, that the other end is gone. */
stepscope_status control_send(int socket, const control_message *message, int descriptor);
stepscope_status control_receive(int socket, control_message *message, int *descriptor);

/* Sockets are abstract, so none is ever left behind, and begin with this and the user's id. */
#define CONTROL_SOCKET_PREFIX "stepscope/"

/* Both return a non-blocking socket, or -1 with errno set. */
int control_listen(const char *name);
int control_connect(const char *name);

/* The process at the other end, or -1 if it belongs to another user. */
int control_peer_pid(int socket);
