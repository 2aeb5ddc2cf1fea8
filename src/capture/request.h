/* What to capture. It travels as a query string: to the chief's route, and inside a gRPC request.
 */
#pragma once

#include "base/buffer.h"
#include "capture/advanced_options.h"
#include "capture/failure.h"
#include "cluster/cluster.h"

enum {
    CAPTURE_MAX_DURATION_MS = 10 * 60 * 1000,
    CAPTURE_MAX_LAST_MS = 24 * 3600 * 1000,
    CAPTURE_MAX_STEPS = 1000000,
    CAPTURE_MAX_TRACE_BUDGET_MB = 1000000,
};

typedef enum trigger_kind {
    TRIGGER_REQUEST,
    TRIGGER_SLOW_STEP,
    TRIGGER_HANG,
    TRIGGER_DEATH,
    TRIGGER_SLOWDOWN,
    TRIGGER_KIND_COUNT,
} trigger_kind;

typedef struct capture_request {
    int64_t duration_ms; /* With `steps`, how long to wait for them. */
    int64_t delay_ms;
    int64_t steps;
    int64_t last_ms; /* If above 0, the past is saved and nothing new is recorded. */
    int64_t retries;
    int64_t host_tracer_level;
    int64_t device_tracer_level;
    int64_t python_tracer_level;
    int64_t record_shapes;
    int64_t profile_memory;
    int64_t with_stack;
    int64_t trace_budget_mb; /* For the framework's tracer; 0 selects each node's own. */
    advanced_options advanced;
    char workers[8192]; /* A comma list of names; empty for all. */
    char name[128];     /* What the user calls this capture; may be empty. */

    trigger_kind trigger;
    char trigger_worker[CLUSTER_NAME_CAPACITY];
    char reason[1024];
    int64_t stall_ms;          /* Of a slow step or a hang: the time lost, */
    int64_t stall_end_unix_ns; /* until when. */
    worker_failure failure;    /* Of a death. */
} capture_request;

capture_request capture_request_defaults(void);

/* An empty parameter is an absent one, and unknown ones are ignored. */
stepscope_status capture_request_parse(span query, capture_request *out, stepscope_error *error);
stepscope_status capture_request_check(const capture_request *request, stepscope_error *error);
void capture_request_format(const capture_request *request, buffer *query);

bool capture_request_wants(const capture_request *request, const char *worker);

/* How long a caller should wait at most. A worker that hangs is noticed long before. */
int64_t capture_request_timeout_ns(const capture_request *request);

const char *trigger_kind_name(trigger_kind kind);

/* TRIGGER_KIND_COUNT for an unknown name. */
trigger_kind trigger_kind_named(span name);
