/* What the commands that record have in common. */
#pragma once

#include "capture/request.h"
#include "cli/command.h"

#include <stdatomic.h>

/* As cli_duration_ns(), in milliseconds and within limits. */
bool cli_ms(const cli_call *call, const char *name, int64_t least_ms, int64_t most_ms,
            int64_t *out_ms);

/* The flag that Ctrl-C sets. A second Ctrl-C ends the command at once. */
const atomic_bool *capture_watch_interrupts(void);

/* Prints a chief's reply, and returns the exit status. */
int capture_show_outcome(const cli_call *call, const capture_request *request,
                         const buffer *reply_text);
