/* One host is late, and the others wait for it. */
#pragma once

#include "analysis/verdict/search.h"

cause_test straggler_test;
cause_evidence straggler_evidence;
