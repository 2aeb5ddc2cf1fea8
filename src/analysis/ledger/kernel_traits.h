/* What a kernel's name says about it. All of the analyses' knowledge of such names is here. */
#pragma once

#include "base/span.h"

typedef enum kernel_trait {
    KERNEL_MATRIX = 1 << 0,         /* A matrix product or a convolution. */
    KERNEL_MATRIX_UNITS = 1 << 1,   /* Known to use tensor cores or the like. */
    KERNEL_FULL_PRECISION = 1 << 2, /* Known to be a matrix kernel on 32 bits or more. */
    KERNEL_TF32 = 1 << 3,
    KERNEL_MISALIGNED = 1 << 4,
    KERNEL_CHANGES_LAYOUT = 1 << 5,
    KERNEL_CHANNELS_FIRST_NORM = 1 << 6,
    KERNEL_SOFTMAX = 1 << 7,
    KERNEL_ELEMENTWISE = 1 << 8,
    KERNEL_CROSSES_THE_BUS = 1 << 9, /* A copy to or from the host. */
} kernel_trait;

/* kernel_trait bits. */
unsigned kernel_traits_of(span name);

/* False for the cards that gain nothing from half precision. */
bool device_has_matrix_units(span model);
