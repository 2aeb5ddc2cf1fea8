/* Reads a command's options and operands with getopt_long(), from the command's description.
 *
 * Options may follow operands, up to "--" or the program that the command runs. A value follows
 * "=" or is the next word, and "_" may stand for "-" in a name. Two things that getopt_long()
 * allows are refused. An abbreviation would break the script that uses it once a release adds a
 * similar option. And a letter must stand alone, or "-output x" would write a file called "utput".
 */
#pragma once

#include "cli/command.h"

/* Parses the words and runs the command. The first word is the command's name. */
int cli_run(const cli_command *command, int count, char **words);
