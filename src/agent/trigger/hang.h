/* Notices a trainer whose steps have stopped for no reason.
 *
 * It must be quiet for longer than its steps take, and than the pauses that it makes again and
 * again. Time spent suspended does not count. A checkpoint, a compilation or an evaluation gets far
 * longer, and a script that has left its loop is not hung for as long as it works. Before
 * its second step, only a long wait in a collective counts. */
#pragma once

#include "agent/trigger/trigger_capture.h"

/* False if memory runs out. */
bool hang_watch_attach(trainer *watched, trigger_captures *captures);

bool hang_is_seen(const trainer *watched);
