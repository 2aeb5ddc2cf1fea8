/* What libstepscope exports for the Python package, which is always built with it. This is not
 * part of the public interface. The messages are in ring/control.h. */
#pragma once

#include <stepscope.h>

/* Call before stepscope_init(): this process will read and answer the agent's messages. */
STEPSCOPE_API void stepscope_channel_enable(void);

/* Waits up to `timeout_ms` for a message. Returns its size; 0 on a timeout; -1 once there is no
 * agent, which is also at once after stepscope_shutdown() and in a forked child. */
STEPSCOPE_API long stepscope_channel_receive(char *bytes, size_t capacity, int timeout_ms);

/* Never blocks. Returns 0, or -1 if the message was not sent. */
STEPSCOPE_API int stepscope_channel_send(const char *bytes, size_t size);
