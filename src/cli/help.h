/* The text of --help, from the commands' descriptions. */
#pragma once

#include "cli/command.h"

void help_append_overview(buffer *out);
int help_print_command(const cli_command *command);
