/* Samples of the stacks of a Python trainer and its children, taken all the time. */
#pragma once

#include "agent/sources/source.h"

extern const source PYTHON_STACKS_SOURCE;

/* Of the source's state for a trainer, which may be NULL. NULL unless it is sampled. */
sampler *python_stacks_sampler(const void *watching);
