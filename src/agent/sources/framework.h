/* The framework's own profiler, which a plugin in the trainer's Python starts and stops for us. It
 * gives ops and devices, costs too much to leave on, and so has no past. */
#pragma once

#include "agent/sources/source.h"

extern const source FRAMEWORK_SOURCE;
