/* A crash or a hang. The trigger that took the capture says that there was one, so these hold with
 * no steps at all. A hang may also show in a capture that was asked for. Who failed first is the
 * agent's word. Who hangs is not: the trigger's worker is only the first to notice, and usually one
 * that waits. */
#pragma once

#include "analysis/verdict/search.h"

cause_test crash_test;
cause_evidence crash_evidence;

cause_test hang_test;
cause_evidence hang_evidence;
