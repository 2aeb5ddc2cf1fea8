/* Which host hangs, by its open scopes, its steps and its stack. For jobs whose collectives are not
 * recorded, or show nothing amiss. */
#pragma once

#include "analysis/common/tool_input.h"

/* NULL where two signs disagree, or the host is itself in a collective. `meaning` follows the
 * host's name in a sentence, and is left alone for a job of one host. */
const host_view *host_by_signs(const tool_input *input, const char **meaning);
