#include "cli/command.h"

static void append_escaped(buffer *out, const char *text)
{
    buffer_append_text(out, "\\&"); /* So that a line may begin with a dot or a quote. */
    for (; *text != '\0'; text++) {
        if (*text == '\n') {
            buffer_append_text(out, "\n\\&");
        } else {
            buffer_printf(out, *text == '-' || *text == '\\' ? "\\%c" : "%c", *text);
        }
    }
}

static void append_block(buffer *out, const char *before, const char *text, const char *after)
{
    buffer_append_text(out, before);
    append_escaped(out, text);
    buffer_append_text(out, after);
}

static void append_command(buffer *out, const cli_command *command)
{
    buffer_printf(out, ".SS \"stepscope %s\"\n", command->name);
    append_block(out, ".nf\n", command->usage, "\n.fi\n");
    append_block(out, ".PP\n", command->summary, ".\n");
    if (command->description != NULL) {
        append_block(out, ".PP\n.nf\n", command->description, "\n.fi\n");
    }
    for (const cli_option *option = command->options; option->name != NULL; option++) {
        append_block(out, ".TP\n\\fB\\-\\-", option->name, "\\fR ");
        append_block(out, "", option->value != NULL ? option->value : "", "\n");
        append_block(out, "", option->help, "\n");
    }
    append_block(out, ".PP\n.EX\n", command->example, "\n.EE\n");
}

static int run(const cli_call *call)
{
    (void)call;
    buffer out = {0};
    buffer_append_text(&out, ".TH STEPSCOPE 1 \"\" \"stepscope " STEPSCOPE_VERSION "\"\n"
                             ".SH NAME\nstepscope \\- a profiler for machine\\-learning training\n"
                             ".SH SYNOPSIS\n.B stepscope\n.I COMMAND\n[OPTIONS]\n.SH COMMANDS\n");
    for (int group = 0; group < CLI_HIDDEN; group++) {
        for (const cli_command *const *command = CLI_COMMANDS; *command != NULL; command++) {
            if ((int)(*command)->group == group) {
                append_command(&out, *command);
            }
        }
    }
    buffer_append_text(&out,
                       ".SH \"EXIT STATUS\"\n0 done, 1 failed, 2 wrong usage, 3 done in part, 4 "
                       "regression found.\n"
                       ".SH ENVIRONMENT\n"
                       ".TP\n.B STEPSCOPE_TOKEN\nThe bearer token that a job's ports require.\n"
                       ".TP\n.B STEPSCOPE_CACHE_DIR\nWhere the cache is kept.\n"
                       ".TP\n.B STEPSCOPE_DISABLE\n1 turns recording off.\n");
    return cli_print(&out, EXIT_DONE);
}

const cli_command manual_command = {
    .name = "manual",
    .group = CLI_MANAGE,
    .summary = "Print the man page",
    .usage = "",
    .example = "stepscope manual | man -l -",
    .run = run,
};
