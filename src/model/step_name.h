#pragma once

#include "base/span.h"

/* Whether a step or scope of this name is evaluation, and not training. */
bool step_name_is_evaluation(span text);
