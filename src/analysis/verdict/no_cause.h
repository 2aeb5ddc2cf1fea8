/* What to say when no cause is found. "Healthy" is a claim, so whatever leaves it in doubt gives
 * "unknown" instead, with the reason. */
#pragma once

#include "analysis/verdict/search.h"

/* `later` is the search of the steps after a tracer ended, and may have none. */
finding explain_no_cause(verdict_search *search, const verdict_search *later, double unexplained);
