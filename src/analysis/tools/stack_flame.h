#pragma once

#include "analysis/common/tool_input.h"

/* Adds the tree of the sampled stacks, by function. Its counts are of samples. */
void add_stack_flame(const tool_input *input, table_set *out);
