/* Asking before something is deleted. */
#pragma once

#include "cli/command.h"

/* clang-format off */
#define YES_OPTION {"yes", NULL, "Delete without asking", 'y'}
/* clang-format on */

/* True with --yes, or if the user agrees on a terminal. Otherwise says why not. */
bool cli_confirm(const cli_call *call, const char *format, ...) PRINTF_LIKE(2);
