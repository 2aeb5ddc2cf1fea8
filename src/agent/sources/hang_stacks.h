/* Where a trainer that takes no steps is: each thread's open scopes, and Python's stacks. */
#pragma once

#include "agent/sources/source.h"

extern const source HANG_STACKS_SOURCE;
