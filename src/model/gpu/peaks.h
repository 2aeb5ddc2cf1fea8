/* The peak rates of common devices, as their makers state them. */
#pragma once

#include "base/span.h"

typedef struct device_peaks {
    double flops; /* In a second, of dense 16-bit matrix products. 0 for an unknown device. */
    double bytes;
} device_peaks;

/* By a name such as "NVIDIA A100-SXM4-80GB" or "TPU v5 Lite". */
device_peaks device_peaks_named(span name);
