/* Reads one GPU through NVML, which comes with the driver and is loaded on first use. It needs no
 * context and touches no trainer. Any call here may block for ever, so none belongs on the loop. */
#pragma once

#include "agent/sources/nvml_api.h"
#include "base/error.h"
#include "model/gpu/counters.h"

enum { GPU_NAME_CAPACITY = 96 };

typedef struct nvml_card {
    char name[GPU_NAME_CAPACITY];
    nvml_handle device;
    nvml_handle whole; /* The card of which a MIG instance is a part, or else the same. */
    unsigned instance;
    nvml_handle samples[2]; /* GPM's: the earlier, and room for the next. */
    bool has_sample;
    nvml_handle events;
    uint64_t reading_count;
    float values[GPU_COUNTER_COUNT]; /* NaN for what the card or the driver does not tell. */
} nvml_card;

/* UNAVAILABLE where there is no driver. */
stepscope_status nvml_describe_driver(char *version, size_t capacity, unsigned *card_count,
                                      stepscope_error *error);

/* `uuid` is CUDA's, without "GPU-" or "MIG-". */
stepscope_status nvml_card_open(nvml_card *self, const char *uuid, stepscope_error *error);
stepscope_status nvml_card_open_index(nvml_card *self, unsigned index, stepscope_error *error);

/* Renews `values`. GPM's are over the time since the reading before, which must be over 100 ms. */
stepscope_status nvml_card_read(nvml_card *self, stepscope_error *error);

/* Accepts a zeroed value. */
void nvml_card_close(nvml_card *self);
