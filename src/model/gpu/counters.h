/* What the agent samples of a GPU. In a capture, each is a counter such as "gpu0.sm_percent", by
 * the number that the trainer knows the card by, and the fact "gpu0" is the card's name. */
#pragma once

#include "base/span.h"

enum { GPU_MAX_CARDS = 16 };

typedef enum gpu_counter {
    GPU_UTILIZATION,
    GPU_SM,
    GPU_OCCUPANCY,
    GPU_TENSOR,
    GPU_FP32,
    GPU_DRAM,
    GPU_PCIE_SENT,
    GPU_PCIE_RECEIVED,
    GPU_NVLINK_SENT,
    GPU_NVLINK_RECEIVED,
    GPU_MEMORY_USED,
    GPU_MEMORY_TOTAL,
    GPU_POWER,
    GPU_POWER_LIMIT,
    GPU_CLOCK,
    GPU_MAX_CLOCK,
    GPU_TEMPERATURE,
    GPU_POWER_CAPPED, /* These three are 0 or 100 in one sample. */
    GPU_HOT,
    GPU_BRAKED,
    GPU_ECC_ERRORS,
    GPU_XID_ERRORS,
    GPU_LAST_XID,
    GPU_OTHER_PROCESSES,
    GPU_COUNTER_COUNT,
} gpu_counter;

typedef struct gpu_counter_info {
    const char *key;
    const char *help;
} gpu_counter_info;

extern const gpu_counter_info GPU_COUNTERS[GPU_COUNTER_COUNT];

#define GPU_CARD_FORMAT "gpu%d"

/* False for the name of any other counter. */
bool gpu_counter_named(span name, int *card, gpu_counter *which);

/* Counters that the Python package records after a step. */
#define ALLOCATOR_COUNTERS "allocator."
#define ALLOCATED_BYTES_COUNTER ALLOCATOR_COUNTERS "allocated_bytes"

/* Whether it is one of either sort. */
bool counter_is_of_gpu(span name);
