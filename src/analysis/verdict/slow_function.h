/* The user's own Python as a cause: time on the training thread that is not the model's.
 *
 * A sample does not show native frames, so a line that runs without the GIL may be NumPy, an op of
 * the model, or a wait for the device. Such time is blamed only where the rest of the profile rules
 * the last two out. docs/metrics.md has the rules. */
#pragma once

#include "analysis/verdict/search.h"

cause_test slow_function_test;
cause_evidence slow_function_evidence;

/* The time a step that may or may not be the model's. */
double doubtful_functions_ps(verdict_search *search, const host_periods *one);

/* For a job without a cause: says which function takes much time that may or may not be the
 * model's. Returns whether one does. */
bool describe_doubtful_function(verdict_search *search, finding *found);
