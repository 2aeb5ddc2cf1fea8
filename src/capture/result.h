/* How a capture went, worker by worker: the content of capture.json and of the chief's reply. */
#pragma once

#include "capture/request.h"
#include "store/session_name.h"
#include "wire/json_tree.h"

#define CAPTURE_MANIFEST_NAME "capture.json"

#define CAPTURE_BUSY_MESSAGE "the profiler is busy with another capture"
enum { CAPTURE_FORMAT_VERSION = 1 };

typedef enum worker_status {
    WORKER_OK,
    WORKER_EMPTY,
    WORKER_BUSY,
    WORKER_UNREACHABLE,
    WORKER_TIMED_OUT,
    WORKER_DENIED,
    WORKER_FAILED,
    WORKER_STATUS_COUNT,
} worker_status;

/* The files that a worker may deliver, each named <worker>.<suffix>. */
typedef enum worker_file {
    WORKER_XSPACE,
    WORKER_TORCH_TRACE,
    WORKER_TORCH_TRACE_GZIP,
    WORKER_STACKS,
    WORKER_FILE_COUNT,
} worker_file;

extern const char *const WORKER_FILE_SUFFIXES[WORKER_FILE_COUNT];

typedef struct file_name {
    char text[CLUSTER_NAME_CAPACITY + 32];
} file_name;

file_name worker_file_name(const char *worker, worker_file file);

typedef struct worker_report {
    char name[CLUSTER_NAME_CAPACITY];
    address_text address;
    worker_status status;
    char message[1024];
    bool has_file[WORKER_FILE_COUNT];
    bool has_counts; /* Only our agents give what follows. */
    int64_t clock_offset_ns;
    int64_t events; /* From the rings, without the framework's. */
    int64_t steps;
    int64_t lost_events;
    int64_t window_ms; /* What was really recorded; for the past, how far back it reaches. */
    int64_t detail_ms; /* How much of that has every scope, not only the steps. */
    bool has_lost_ops; /* A framework is in use, and its profiler gave nothing, or a broken file. */
    int64_t ops_end_unix_ns; /* 0 unless the framework's profiler ended before the window did. */
    int64_t ops_steps;       /* Then, how many steps it had seen. */
    worker_failure failure;  /* Only in the capture of a death. */
} worker_report;

typedef ARRAY_OF(worker_report) worker_reports;

typedef struct capture_result {
    capture_request request;
    int64_t start_unix_ns;
    worker_reports workers;
    char session[SESSION_NAME_CAPACITY];
    char *folder;            /* Where it is, or will be once uploaded. NULL if nothing was saved, */
    stepscope_error failure; /* and then this says why. */
    uint64_t bytes;
} capture_result;

const char *worker_status_name(worker_status status);
worker_status worker_status_named(const char *name); /* WORKER_FAILED if it is unknown. */
void worker_report_set(worker_report *worker, worker_status status, const char *format, ...)
    PRINTF_LIKE(3);

/* Sorts the workers, and sets `failure` if none of them gave data. */
void capture_result_conclude(capture_result *result);

/* Reports the workers that were asked for, or are of a rank below `world_size`, and that no node
 * has spoken of. The workers must be sorted. False if memory ran out. */
bool capture_result_add_absentees(capture_result *result, int world_size);

/* Of a death: makes the worker that failed first the trigger's. */
void capture_result_name_first_failure(capture_result *result);

void capture_result_write_manifest(const capture_result *result, buffer *out);

typedef enum upload_state { UPLOAD_NONE, UPLOAD_DONE, UPLOAD_PENDING, UPLOAD_FAILED } upload_state;

/* The Profile plugin's reply, {"result": ...} or {"error": ...}, with our keys added. */
void capture_result_write_reply(const capture_result *result, upload_state upload,
                                const char *upload_message, buffer *out);

/* For a saved capture that has got another name of the same length. */
void capture_result_rename(capture_result *result, const char *session);

/* Uploads the capture where its logdir calls for that, which blocks, and writes the reply. */
void capture_result_publish(capture_result *result, const char *logdir, buffer *reply);

/* Takes the workers and the start time from a reply. */
stepscope_status capture_result_read(const json_t *reply, capture_result *out,
                                     stepscope_error *error);

void capture_result_release(capture_result *result);
