/* The arrows of a timeline. A host's are found when they are first wanted. */
#pragma once

#include "server/timeline/timeline.h"

/* Writes, into an open array, arrows that start or end on a track within the window, no two of
 * them closer than its grain. Each is {"from": end, "to": end}; an end is
 * {"track", "row", "event", "time_ps", "name"}. False without memory. */
bool timeline_write_flows(json_writer *json, timeline *layout, uint32_t track_number,
                          zoom_window window);
