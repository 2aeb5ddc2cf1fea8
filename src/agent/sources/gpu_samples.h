/* What the GPUs that a trainer uses were doing beside its steps. A thread for each trainer reads
 * them, since the driver may block. It starts when the trainer names its first card. */
#pragma once

#include "agent/sources/nvml_card.h"
#include "agent/sources/source.h"

typedef struct gpu_reading {
    int number; /* As the trainer knows it. */
    char name[GPU_NAME_CAPACITY];
    char problem[160];               /* Empty if there is none. */
    float values[GPU_COUNTER_COUNT]; /* NaN if unknown, or no longer fresh. */
} gpu_reading;

/* Returns how many cards there are. None where there is no NVML. */
size_t gpu_latest(const trainer *watched, gpu_reading out[GPU_MAX_CARDS]);

extern const source GPU_SOURCE;
