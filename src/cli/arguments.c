#include "cli/arguments.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/help.h"

#include <getopt.h>
#include <stdlib.h>

/* What getopt_long() returns for an operand, and for the first long option: above every letter. */
enum { CODE_OPERAND = 1, CODE_FIRST_LONG = 256 };
enum { NAME_CAPACITY = 64, TYPED_CAPACITY = 1024 };

typedef struct getopt_tables {
    char letters[sizeof "-:" + (sizeof "x:" - 1) * CLI_MAX_OPTIONS];
    struct option longs[CLI_MAX_OPTIONS + 1];
    char names[CLI_MAX_OPTIONS][NAME_CAPACITY];
} getopt_tables;

static void spell_with_dashes(char *name)
{
    for (; *name != '\0' && *name != '='; name++) {
        if (*name == '_') {
            *name = '-';
        }
    }
}

static void fill_tables(const cli_command *command, getopt_tables *out)
{
    /* "+" stops at the first operand. "-" returns each in its place, whatever POSIXLY_CORRECT says.
     * ":" leaves the messages to us. */
    char *letters = stpcpy(out->letters, command->runs_a_program ? "+:" : "-:");
    for (int i = 0; command->options[i].name != NULL; i++) {
        const cli_option *option = &command->options[i];
        text_copy(out->names[i], NAME_CAPACITY, span_of(option->name));
        spell_with_dashes(out->names[i]);
        out->longs[i] = (struct option){.name = out->names[i],
                                        .has_arg = option->value ? required_argument : no_argument,
                                        .val = CODE_FIRST_LONG + i};
        if (option->letter != '\0') {
            *letters++ = option->letter;
            letters = stpcpy(letters, option->value != NULL ? ":" : "");
        }
    }
}

/* NULL unless `typed` is the whole of the option's name or letter. */
static const cli_option *option_of(const cli_command *command, int code, const char *typed)
{
    for (int i = 0; command->options[i].name != NULL; i++) {
        const cli_option *option = &command->options[i];
        if (code == CODE_FIRST_LONG + i) {
            return strlen(typed) == strlen("--") + strlen(option->name) ? option : NULL;
        }
        if (option->letter != '\0' && code == option->letter) {
            return strlen(typed) == strlen("-x") ? option : NULL;
        }
    }
    return NULL;
}

static bool is_a_choice(const cli_option *option, const char *value)
{
    span choices = span_of(option->value);
    return !span_contains(choices, "|") || span_list_has(choices, '|', value);
}

/* Keeps the option that getopt_long() has just read from `word`. */
static int add_option(cli_call *call, int code, const char *word, const char *typed)
{
    const cli_option *option =
        option_of(call->command, code == '?' || code == ':' ? optopt : code, typed);
    const char *equals = strchr(word, '=');
    if (option == NULL) {
        return cli_usage_error(call, "unknown option %s", typed);
    }
    if (option->value == NULL && equals != NULL) {
        return cli_usage_error(call, "--%s takes no value", option->name);
    }
    if (code == ':') {
        return cli_usage_error(call, "--%s needs a value: %s", option->name, option->value);
    }
    /* In "-o=FILE", optarg would keep the "=". */
    const char *value = equals != NULL ? equals + 1 : option->value != NULL ? optarg : "";
    if (!is_a_choice(option, value)) {
        return cli_usage_error(call, "--%s takes %s, not '%s'", option->name, option->value, value);
    }
    call->given[call->given_count++] = (cli_given){option, value};
    return EXIT_DONE;
}

static int check_operands_and_run(const cli_call *call)
{
    const cli_command *command = call->command;
    if (call->operand_count < command->min_operands) {
        return cli_usage_error(call, "usage: stepscope %s %s", command->name, command->usage);
    }
    if (command->max_operands != CLI_ANY_COUNT && call->operand_count > command->max_operands) {
        return cli_usage_error(call, "unexpected '%s'", call->operands[command->max_operands]);
    }
    return command->run(call);
}

static int parse_and_run(cli_call *call, int count, char **words)
{
    getopt_tables tables = {0};
    fill_tables(call->command, &tables);
    /* Letters are never bundled, so each round starts at a new word. */
    for (int code = 0; code != -1 && optind < count;) {
        char *word = words[optind];
        span rest = span_of(word);
        if (span_is(rest, "--help") || span_is(rest, "-h")) {
            return help_print_command(call->command);
        }
        char typed[TYPED_CAPACITY];
        text_copy(typed, sizeof typed, span_take_until(&rest, '='));
        if (span_starts_with(span_of(word), "--")) {
            spell_with_dashes(word);
        }
        code = getopt_long(count, words, tables.letters, tables.longs, NULL);
        if (code == CODE_OPERAND) {
            call->operands[call->operand_count++] = word;
        } else if (code != -1 && add_option(call, code, word, typed) != EXIT_DONE) {
            return EXIT_USAGE;
        }
    }
    while (optind < count) {
        call->operands[call->operand_count++] = words[optind++];
    }
    return check_operands_and_run(call);
}

int cli_run(const cli_command *command, int count, char **words)
{
    cli_call call = {.command = command,
                     .operands = calloc((size_t)count, sizeof(char *)),
                     .given = calloc((size_t)count, sizeof(cli_given))};
    int status = EXIT_FAILED;
    if (call.operands == NULL || call.given == NULL) {
        log_line("out of memory");
    } else {
        status = parse_and_run(&call, count, words);
    }
    free(call.operands);
    free(call.given);
    return status;
}
