/* Gives input and checkpoints the host's time that only samples show to be theirs.
 *
 * A sample stands for the time until the next, but only its instant is known. So it counts in whole
 * if the device was idle then, and that much of the idle time around it changes its owner. */
#pragma once

#include "analysis/ledger/device_timeline.h"
#include "analysis/ledger/stretch.h"

/* Adds to `stalls`, which must be flat and no longer is. */
bool sampled_waits_add(const stretch_list *sampled, const device_timeline *timeline,
                       stretch_list *stalls);
