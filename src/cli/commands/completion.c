#include "cli/command.h"

#define FOR_EACH_COMMAND(command)                                                                  \
    for (const cli_command *const *(command) = CLI_COMMANDS; *(command) != NULL; (command)++)

static bool has_choices(const cli_option *option)
{
    return option->value != NULL && strchr(option->value, '|') != NULL;
}

static void append_choices(buffer *out, const cli_option *option)
{
    for (const char *at = option->value; *at != '\0'; at++) {
        buffer_append_char(out, *at == '|' ? ' ' : *at);
    }
}

static void append_bash_case(buffer *out, const cli_command *command)
{
    for (const cli_option *option = command->options; option->name != NULL; option++) {
        if (has_choices(option)) {
            buffer_printf(out, "    '%s --%s '*) words='", command->name, option->name);
            append_choices(out, option);
            buffer_append_text(out, "' ;;\n");
        }
    }
    buffer_printf(out, "    '%s '*' -'*) words='--help", command->name);
    for (const cli_option *option = command->options; option->name != NULL; option++) {
        buffer_printf(out, " --%s", option->name);
    }
    buffer_append_text(out, "' ;;\n");
}

static void append_bash(buffer *out)
{
    buffer_append_text(out, "_stepscope_complete() {\n"
                            "  local word=${COMP_WORDS[COMP_CWORD]} words=\n"
                            "  case \"${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD-1]} $word\" in\n");
    buffer names = {0};
    FOR_EACH_COMMAND(command)
    {
        if ((*command)->group != CLI_HIDDEN) {
            append_bash_case(out, *command);
            buffer_printf(&names, " %s", (*command)->name);
        }
    }
    buffer_printf(out,
                  "  esac\n"
                  "  [ \"$COMP_CWORD\" != 1 ] || words='%s'\n"
                  "  COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n"
                  "}\n"
                  "complete -o default -F _stepscope_complete stepscope\n",
                  buffer_text(&names));
    buffer_release(&names);
}

static void append_fish_description(buffer *out, const char *text)
{
    buffer_append_text(out, " -d '");
    for (; *text != '\0'; text++) {
        buffer_printf(out, *text == '\'' || *text == '\\' ? "\\%c" : "%c", *text);
    }
    buffer_append_text(out, "'\n");
}

static void append_fish_command(buffer *out, const cli_command *command)
{
    buffer_printf(out, "complete -c stepscope -n __fish_use_subcommand -f -a %s", command->name);
    append_fish_description(out, command->summary);
    for (const cli_option *option = command->options; option->name != NULL; option++) {
        buffer_printf(out, "complete -c stepscope -n '__fish_seen_subcommand_from %s' -l %s%s",
                      command->name, option->name, option->value != NULL ? " -r" : "");
        if (has_choices(option)) {
            buffer_append_text(out, " -f -a '");
            append_choices(out, option);
            buffer_append_char(out, '\'');
        }
        append_fish_description(out, option->help);
    }
}

static int run(const cli_call *call)
{
    span shell = span_of(call->operands[0]);
    buffer out = {0};
    if (span_is(shell, "fish")) {
        FOR_EACH_COMMAND(command)
        {
            if ((*command)->group != CLI_HIDDEN) {
                append_fish_command(&out, *command);
            }
        }
    } else if (span_is(shell, "zsh")) {
        buffer_append_text(&out,
                           "#compdef stepscope\nautoload -U +X bashcompinit && bashcompinit\n");
        append_bash(&out);
        /* From $fpath, the file is run by the first Tab, which it must answer too. */
        buffer_append_text(&out, "[[ $funcstack[1] != _stepscope ]] || _bash_complete -o default "
                                 "-F _stepscope_complete\n");
    } else if (span_is(shell, "bash")) {
        append_bash(&out);
    } else {
        return cli_usage_error(call, "the shells are bash, zsh and fish, not '%s'", shell.data);
    }
    return cli_print(&out, EXIT_DONE);
}

const cli_command completion_command = {
    .name = "completion",
    .group = CLI_MANAGE,
    .summary = "Print the script that completes commands and options in a shell",
    .usage = "bash|zsh|fish",
    .example = "source <(stepscope completion bash)",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
