/* A straggler's steps are no longer than its peers', because they wait for it in the collective.
 * It is the host that waits least there. */
#pragma once

#include "analysis/verdict/search.h"

cause_test straggler_test;
cause_evidence straggler_evidence;
