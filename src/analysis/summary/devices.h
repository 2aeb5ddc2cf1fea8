/* For each device, the time in which at least one piece of work of each sort is running. */
#pragma once

#include "analysis/summary/time_window.h"

/* Fills `devices` and `core_steps`. */
bool devices_add_up(const host_trace *trace, time_window window, host_summary *out);
