/* Where the hosts were when a capture ended, in words. */
#pragma once

#include "analysis/verdict/absence.h"
#include "analysis/verdict/search.h"

/* The user's innermost frame in the training thread's last sample, or NULL. */
const stack_frame *last_users_frame(const host_summary *summary);

/* "all_reduce 41", with its peer or its group unless that is the whole job. */
void write_call(buffer *out, host_call which, bool with_bytes);

/* "worker0, 2, 3", of the input's hosts that are chosen. A long list is cut short. */
void write_hosts(buffer *out, const tool_input *input, const bool *is_chosen);

/* Adds "worker0, 2, 3: all_reduce 41 at train.py:70. " to the evidence, for each such group of
 * hosts. False without memory. */
bool describe_whereabouts(finding *found, const tool_input *input);
