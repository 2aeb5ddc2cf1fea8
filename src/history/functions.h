/* The user's own functions that a worker's training thread spent its steps in. */
#pragma once

#include "history/run.h"

typedef struct function_share {
    span function; /* Both point into the history. */
    span file;
    uint32_t line; /* Of its largest stack. */
    double share;  /* Of the samples, with the libraries that it calls. */
    int64_t largest_ns;
} function_share;

typedef ARRAY_OF(function_share) function_shares;

/* Over the windows whose middle lies in that time, largest first. The caller frees the items. */
function_shares run_functions(const run_history *run, const run_worker *worker, run_stretch time);
