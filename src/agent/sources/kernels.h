/* A GPU's kernels, copies and fills, from the ring of a trainer that runs our own tracer. */
#pragma once

#include "agent/sources/source.h"

extern const source KERNELS_SOURCE;
