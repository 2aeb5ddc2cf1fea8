/* Tries the GPUs' counters as an agent would, in a child, since the driver may hang. */
#pragma once

#include "base/buffer.h"

/* Appends findings, each a line of its level, its text and its remedy, with tabs between. */
void doctor_try_gpus(buffer *out);
