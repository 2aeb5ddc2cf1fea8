#pragma once

#include "agent/take.h"
#include "capture/profiler_messages.h"

/* Adds a closed take's report and files to a reply, and returns whether it had anything in it.
 * Reads the plugin's files, so it runs off the loop. */
bool take_add_to_reply(take *self, reply_form form, buffer *reply);
