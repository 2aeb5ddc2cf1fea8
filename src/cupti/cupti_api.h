/* The part of CUPTI's interface that we call, so that building needs none of NVIDIA's files.
 * tests/gpu/cupti_standin.c holds these layouts and numbers against the headers of CUDA 12 and 13.
 *
 * Records grow at their end from one version to the next, so only their beginnings are here. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CUPTI_API_OK = 0,

    /* Not graph tracing, which has crashed a process. A graph's kernels come one by one. */
    CUPTI_API_COPY = 1,
    CUPTI_API_FILL = 2,
    CUPTI_API_KERNEL = 10,
    CUPTI_API_PEER_COPY = 22,

    CUPTI_API_FLUSH_FORCED = 1,

    /* What cuptiGetVersion() gives for CUDA 12.0, and would for 14.0. */
    CUPTI_API_OLDEST_VERSION = 18,
    CUPTI_API_UNKNOWN_VERSION = 140000,
};

typedef struct cupti_kernel {
    uint32_t kind;
    uint64_t unread_1;
    uint64_t start;
    uint64_t end;
    uint64_t unread_2;
    uint32_t device;
    uint32_t context;
    uint32_t stream;
    uint32_t unread_3[13];
    const char *name;
} cupti_kernel;

/* Also a fill, in which `direction` to `to` are something else. */
typedef struct cupti_copy {
    uint32_t kind;
    uint8_t direction;
    uint8_t from;
    uint8_t to;
    uint64_t bytes;
    uint64_t start;
    uint64_t end;
    uint32_t device;
    uint32_t context;
    uint32_t stream;
} cupti_copy;

typedef void cupti_buffer_request(uint8_t **bytes, size_t *size, size_t *most_records);
typedef void cupti_buffer_return(void *context, uint32_t stream, uint8_t *bytes, size_t size,
                                 size_t used);

/* Each returns CUPTI_API_OK or an error's number. Neither cuptiSubscribe is here, which only one
 * profiler of a process may call, nor cuptiFinalize, which has crashed jobs with CUDA graphs. */
#define CUPTI_API_FUNCTIONS(X)                                                                     \
    X(get_version, cuptiGetVersion, uint32_t *version)                                             \
    X(describe, cuptiGetResultString, int result, const char **text)                               \
    X(get_time, cuptiGetTimestamp, uint64_t *time_ns)                                              \
    X(set_clock, cuptiActivityRegisterTimestampCallback, uint64_t (*clock)(void))                  \
    X(set_callbacks, cuptiActivityRegisterCallbacks, cupti_buffer_request *request,                \
      cupti_buffer_return *give_back)                                                              \
    X(enable, cuptiActivityEnable, int kind)                                                       \
    X(disable, cuptiActivityDisable, int kind)                                                     \
    X(flush, cuptiActivityFlushAll, uint32_t flags)                                                \
    X(next_record, cuptiActivityGetNextRecord, uint8_t *bytes, size_t used, const void **record)   \
    X(count_dropped, cuptiActivityGetNumDroppedRecords, void *context, uint32_t stream,            \
      size_t *count)

#define CUPTI_API_MEMBER(member, symbol, ...) int (*(member))(__VA_ARGS__);

typedef struct cupti_api {
    CUPTI_API_FUNCTIONS(CUPTI_API_MEMBER)
} cupti_api;
