/* What to say when no cause is found. "Healthy" is a claim, so whatever leaves it in doubt gives
 * "unknown" instead, with the reason. */
#pragma once

#include "analysis/verdict/search.h"

/* `later` is the search of the steps after a tracer ended, and may have none. */
finding explain_no_cause(const verdict_search *search, const verdict_search *later);

/* Whether the last step has been open for far longer than any other took. That is all that shows of
 * a hang in a capture which the hang trigger did not take, and it proves none. */
bool suspect_hang(const verdict_search *all, finding *found);
