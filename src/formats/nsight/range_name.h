/* What the text of an NVTX range says. People and PyTorch put numbers into it, which would give
 * each range a name of its own. */
#pragma once

#include "base/span.h"

#include <stdint.h>

typedef struct range_name {
    span name;
    bool is_op;
    span shapes;  /* A JSON array, or empty. */
    bool is_step; /* "step 12", "train_iter=3" */
    bool has_number;
    int64_t number;
} range_name;

range_name range_name_parse(span text);
