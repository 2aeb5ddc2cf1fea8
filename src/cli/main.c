#include "base/file.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/help.h"

#include <unistd.h>

#define COMMAND(name) extern const cli_command name##_command;
#include "command_list.inc"
#undef COMMAND

const cli_command *const CLI_COMMANDS[] = {
#define COMMAND(name) &name##_command,
#include "command_list.inc"
#undef COMMAND
    NULL,
};

static const cli_command *find_command(const char *name)
{
    for (const cli_command *const *command = CLI_COMMANDS; *command != NULL; command++) {
        if (strcmp((*command)->name, name) == 0) {
            return *command;
        }
    }
    log_line("unknown command '%s' (see `stepscope --help`)", name);
    return NULL;
}

int main(int argc, char **argv)
{
    buffer out = {0};
    if (argc < 2) {
        help_append_overview(&out);
        (void)file_write_all(STDERR_FILENO, buffer_span(&out), NULL);
        buffer_release(&out);
        return EXIT_USAGE;
    }
    span first = span_of(argv[1]);
    if (span_is(first, "--version") || span_is(first, "version")) {
        buffer_append_text(&out, "stepscope " STEPSCOPE_VERSION "\n");
        return cli_print(&out, EXIT_DONE);
    }
    bool wants_help = span_is(first, "--help") || span_is(first, "-h") || span_is(first, "help");
    if (wants_help && argc == 2) {
        help_append_overview(&out);
        return cli_print(&out, EXIT_DONE);
    }
    const cli_command *command = find_command(argv[wants_help ? 2 : 1]);
    if (command == NULL) {
        return EXIT_USAGE;
    }
    return wants_help ? help_print_command(command) : cli_run(command, argc - 1, argv + 1);
}
