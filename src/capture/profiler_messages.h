/* The messages of tensorflow.ProfilerService. Our additions ride in field 1000, as a query
 * string, which TensorFlow's and JAX's own clients and servers ignore. */
#pragma once

#include "capture/result.h"
#include "capture/spool.h"

#define RPC_PROFILE "/tensorflow.ProfilerService/Profile"
#define RPC_TERMINATE "/tensorflow.ProfilerService/Terminate"
#define RPC_MONITOR "/tensorflow.ProfilerService/Monitor"
#define RPC_START_CONTINUOUS "/tensorflow.ProfilerService/StartContinuousProfiling"
#define RPC_STOP_CONTINUOUS "/tensorflow.ProfilerService/StopContinuousProfiling"
#define RPC_SNAPSHOT "/tensorflow.ProfilerService/GetSnapshot"

/* Between our agents. A request is a bare query string; Status replies with a JSON array. */
#define RPC_STATUS "/stepscope.Agent/Status"
#define RPC_REGISTER "/stepscope.Agent/Register"
#define RPC_TRIGGER "/stepscope.Agent/Trigger"

/* TensorFlow's words for a second capture; only this text tells it from other faults. */
#define PROFILER_BUSY_MESSAGE "Another profiling session active."

enum { PROFILE_SESSION_CAPACITY = 128, TERMINATE_SESSION_ID = 1 };

typedef struct profile_call {
    capture_request request;
    int64_t start_unix_ns; /* 0 means now. */
    int64_t sent_unix_ns;  /* By the caller's clock; 0 unless the caller is ours. */
    bool wants_xspace;     /* In the reply's own field for it, instead of as tool data. */
    char session_id[PROFILE_SESSION_CAPACITY];
} profile_call;

/* A stock TensorFlow worker writes <repository_root>/<session_id>/<host_name>.xplane.pb. */
void profile_call_encode(const profile_call *call, const char *repository_root,
                         const char *host_name, buffer *out);

/* The caller's paths are ignored: data goes back in the reply. */
stepscope_status profile_call_decode(span message, profile_call *out, stepscope_error *error);

/* A reply is each worker's files followed by its report, and then whether all were empty. */
typedef enum reply_form { REPLY_ONE_WORKER, REPLY_MANY_WORKERS, REPLY_XSPACE } reply_form;

typedef struct reply_file {
    uint64_t outer; /* 0 for an XSpace in its own field. */
    uint64_t data;
} reply_file;

/* The caller appends the file's bytes between these two. */
reply_file profile_reply_begin_file(spool *reply, reply_form form, const char *worker,
                                    worker_file file);
void profile_reply_end_file(spool *reply, reply_file marks);

void profile_reply_add_worker(buffer *reply, const worker_report *worker);
void profile_reply_end(buffer *reply, bool is_empty);

typedef struct reply_worker {
    worker_report report;
    span files[WORKER_FILE_COUNT];
} reply_worker;

typedef ARRAY_OF(reply_worker) reply_workers;

/* A stock server's reply gives one worker, called `node_name`; pass NULL for one of our agents.
 * The files point into `reply`. */
stepscope_status profile_reply_decode(span reply, const char *node_name, reply_workers *out,
                                      stepscope_error *error);
