/* Picks, sorts, filters and shortens a tool's tables, as the options ask. */
#pragma once

#include "analysis/common/tool_input.h"

/* An unknown table or column gives STEPSCOPE_BAD_ARGUMENT, and says which there are. */
stepscope_status tool_arrange(table_set *out, const tool_options *options, stepscope_error *error);
