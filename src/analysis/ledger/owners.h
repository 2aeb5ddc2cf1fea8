/* The one owner of each moment on a host with a device: the device's work, or else what the host
 * was doing then. So a wait that the queue hides has no time here. */
#pragma once

#include "analysis/ledger/host_stalls.h"

/* Fills `out` with a flat list that leaves nothing of the capture out. Release it in either case.
 */
bool owners_find(const device_timeline *timeline, const stretch_list *stalls, stretch_list *out);
