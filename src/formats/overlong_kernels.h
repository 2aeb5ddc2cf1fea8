/* A stream runs its work in order, so a kernel cannot outlast the ones launched behind it. A tracer
 * that misses a kernel's end records just that, and one such kernel would hide all the device's
 * idle time. */
#pragma once

#include "model/host_builder.h"

/* Gives each such kernel its kind's usual length, and warns. For a trace that is finished. */
void overlong_kernels_clip(host_builder *builder);
