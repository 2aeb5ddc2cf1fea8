/* Model FLOPs utilisation: a step's FLOPs at its true pace, against the devices' peak. */
#pragma once

#include "analysis/common/tool_input.h"

/* Adds the host's row to the table `utilization`, unless some of its FLOPs may be missing. */
void utilization_add(const tool_input *input, const host_view *view, table_set *out);
