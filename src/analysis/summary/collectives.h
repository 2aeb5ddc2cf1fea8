#pragma once

#include "analysis/summary/time_window.h"
#include "model/summary.h"

/* Fills `out->collectives`. False without memory. */
bool collectives_add_up(const host_trace *trace, time_window window, host_summary *out);
