/* Keeps triggered captures from filling the disk. */
#pragma once

#include <stdint.h>

/* Removes the oldest triggered captures of a local logdir until the rest fit in `bytes`; those of
 * deaths go last. It spares `newest_session`, and every capture that capture.json does not
 * plainly show to be triggered. Blocks on the disk. */
void retention_enforce(const char *logdir, uint64_t bytes, const char *newest_session);
