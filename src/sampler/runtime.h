/* Finds CPython in another process. */
#pragma once

#include "base/error.h"
#include "sampler/layout.h"

typedef struct python_runtime {
    python_layout layout;
    uint64_t address;
    uint64_t code_type;
} python_runtime;

/* The error is a phrase that says why the process has no stacks. It is NOT_FOUND if there is no
 * Python in it, DENIED if reading is refused, and BAD_DATA for a Python that we cannot read. */
stepscope_status python_runtime_find(python_runtime *out, remote_process *from,
                                     stepscope_error *error);

/* The same in one loaded file, whose start is mapped at `base`. */
stepscope_status python_runtime_find_in(python_runtime *out, remote_process *from, uint64_t base,
                                        stepscope_error *error);
