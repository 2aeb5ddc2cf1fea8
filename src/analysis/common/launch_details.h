/* How a kernel was launched, from its arguments. */
#pragma once

#include "model/args.h"

/* The value of `key` in XLA's "regs:32 grid:8,1,1". */
span launch_detail(span text, const char *key);

/* The "grid" or "block" as "8,1,1", also from PyTorch's "[8, 1, 1]". */
void launch_append_size(buffer *out, const arg_list *args, const char *key);
