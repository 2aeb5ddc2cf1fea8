/* Reads capture.json, in which stepscope says how a capture went. */
#pragma once

#include "model/profile.h"
#include "store/logdir.h"

/* Sets the trigger and the hosts' clock offsets, and warns of missing workers and lost events.
 * A capture without the file is fine, and one that cannot be read is a warning. */
void manifest_apply(const logdir_capture *capture, profile *out);
