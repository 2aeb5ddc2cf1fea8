/* Choosing among a profile's XLA programs. */
#pragma once

#include "analysis/common/tool_input.h"
#include "model/hlo.h"

typedef struct listed_program {
    const host_trace *trace;
    const xla_program *stored;
    span name;
    double bytes; /* That the compiler assigned to it, in the default memory space. */
} listed_program;

typedef ARRAY_OF(listed_program) program_list;

/* Each name once: those that the options ask for first, and then by falling memory. An unknown name
 * gives STEPSCOPE_BAD_ARGUMENT. Free `out->items` in either case. */
stepscope_status programs_list(const tool_input *input, program_list *out, stepscope_error *error);
