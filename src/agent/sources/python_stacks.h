/* Samples of the stacks of a Python trainer and its children, taken all the time. */
#pragma once

#include "agent/sources/source.h"

extern const source PYTHON_STACKS_SOURCE;
