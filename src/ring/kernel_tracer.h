/* Between libstepscope and libstepscope_cupti, which it loads only when asked for a GPU's kernels.
 * They are always built together. */
#pragma once

#include "ring/layout.h"

#include <stepscope.h>

#define KERNEL_TRACER_FILE "libstepscope_cupti.so"
#define KERNEL_TRACER_SYMBOL "stepscope_cupti_trace"
#define KERNEL_TRACER_VARIABLE "STEPSCOPE_GPU_KERNELS"

/* Only the tracer's thread calls these. */
typedef struct tracer_output {
    stepscope_name (*intern)(const char *text);
    void (*append)(ring_record record);
    void (*set_tracing)(bool is_tracing);
} tracer_output;

/* Starts tracing, or stops and leaves CUPTI to others. It waits for at most two seconds, and after
 * STEPSCOPE_TIMED_OUT the change is still underway. If CUPTI fails, the tracer warns and stays off.
 */
typedef stepscope_status tracer_function(const tracer_output *output, bool should_trace,
                                         stepscope_error *error);
