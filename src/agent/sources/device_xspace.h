/* Writes the work that our own tracer recorded as a plane for each GPU, with a line for each
 * stream.
 */
#pragma once

#include "agent/sources/nvml_card.h"
#include "agent/sources/timescale.h"
#include "base/array.h"
#include "capture/spool.h"
#include "ring/segment_view.h"

typedef struct device_work {
    const segment_view *view;      /* Has the names. */
    ARRAY_OF(ring_record) records; /* Of RECORD_DEVICE_WORK, in ticks. */
    uint64_t from_ticks;           /* They are complete between these two. */
    uint64_t until_ticks;
    char models[GPU_MAX_CARDS][GPU_NAME_CAPACITY]; /* Empty where it is not known. */
} device_work;

/* Reorders the records. */
void device_xspace_write(device_work *work, const timescale *scale, spool *out);
