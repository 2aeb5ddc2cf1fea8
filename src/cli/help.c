#include "cli/help.h"

static void append_indented(buffer *out, const char *lines)
{
    for (span rest = span_of(lines); rest.size > 0;) {
        span line = span_take_until(&rest, '\n');
        buffer_printf(out, "  %.*s\n", SPAN_PRINT(line));
    }
}

void help_append_overview(buffer *out)
{
    static const char *const TITLES[CLI_HIDDEN] = {"Record", "Read", "Manage", "Vertex AI"};
    buffer_append_text(out, "stepscope shows why each step of a training job takes the time it "
                            "does.\n\nUsage: stepscope COMMAND [OPTIONS]\n");
    for (int group = 0; group < CLI_HIDDEN; group++) {
        buffer_printf(out, "\n%s:\n", TITLES[group]);
        for (const cli_command *const *command = CLI_COMMANDS; *command != NULL; command++) {
            if ((int)(*command)->group == group) {
                buffer_printf(out, "  %-12s %s\n", (*command)->name, (*command)->summary);
            }
        }
    }
    buffer_append_text(out, "\nExample:\n"
                            "  stepscope run -- python train.py\n"
                            "  stepscope capture --duration 2s     # in another terminal\n"
                            "  stepscope report logs\n\n"
                            "`stepscope COMMAND --help` explains a command.\n");
}

int help_print_command(const cli_command *command)
{
    enum { HELP_COLUMN = 30 };
    buffer out = {0};
    buffer_printf(&out, "%s.\n\nUsage: stepscope %s %s\n", command->summary, command->name,
                  command->usage);
    if (command->description != NULL) {
        buffer_printf(&out, "\n%s\n", command->description);
    }
    buffer_append_text(&out, "\nOptions:\n");
    for (const cli_option *option = command->options; option->name != NULL; option++) {
        size_t start = out.size;
        buffer_append_text(&out, "  ");
        if (option->letter != '\0') {
            buffer_printf(&out, "-%c, ", option->letter);
        }
        buffer_printf(&out, "--%s %s", option->name, option->value == NULL ? "" : option->value);
        int width = (int)(out.size - start);
        buffer_printf(&out, "%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "",
                      option->help);
    }
    buffer_printf(&out, "%-*s %s\n\nExample:\n", HELP_COLUMN, "  -h, --help", "Show this help");
    append_indented(&out, command->example);
    return cli_print(&out, EXIT_DONE);
}
