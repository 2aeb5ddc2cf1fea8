#include "cli/command.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/help.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool same_option_name(const char *name, span typed)
{
    if (strlen(name) != typed.size) {
        return false;
    }
    for (size_t i = 0; i < typed.size; i++) {
        if (name[i] != typed.data[i] && !(strchr("-_", name[i]) && strchr("-_", typed.data[i]))) {
            return false;
        }
    }
    return true;
}

static const cli_option *find_option(const cli_command *command, span typed)
{
    for (const cli_option *option = command->options; option->name != NULL; option++) {
        if (span_starts_with(typed, "--")
                ? same_option_name(option->name, (span){typed.data + 2, typed.size - 2})
                : typed.size == 2 && typed.data[1] == option->letter) {
            return option;
        }
    }
    return NULL;
}

static bool is_a_choice(const cli_option *option, const char *value)
{
    span choices = span_of(option->value);
    return !span_contains(choices, "|") || span_list_has(choices, '|', value);
}

/* Takes the option at `arguments[*index]` with its value. */
static int parse_option(cli_call *call, char **arguments, int count, int *index)
{
    span rest = span_of(arguments[*index]);
    const char *equals = strchr(arguments[*index], '=');
    span typed = span_take_until(&rest, '=');
    const cli_option *option = find_option(call->command, typed);
    if (option == NULL) {
        return cli_usage_error(call, "unknown option %.*s", SPAN_PRINT(typed));
    }
    const char *value = equals == NULL ? "" : equals + 1;
    if (option->value == NULL && equals != NULL) {
        return cli_usage_error(call, "--%s takes no value", option->name);
    }
    if (option->value != NULL && equals == NULL) {
        if (*index + 1 == count) {
            return cli_usage_error(call, "--%s needs a value: %s", option->name, option->value);
        }
        value = arguments[++*index];
    }
    if (!is_a_choice(option, value)) {
        return cli_usage_error(call, "--%s takes %s, not '%s'", option->name, option->value, value);
    }
    call->given[call->given_count++] = (cli_given){option, value};
    return EXIT_DONE;
}

static int parse_and_run(cli_call *call, int count, char **arguments)
{
    const cli_command *command = call->command;
    bool options_ended = false;
    for (int i = 0; i < count; i++) {
        const char *word = arguments[i];
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            call->operands[call->operand_count++] = arguments[i];
            options_ended = options_ended || command->runs_a_program;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            return help_print_command(command);
        } else if (parse_option(call, arguments, count, &i) != EXIT_DONE) {
            return EXIT_USAGE;
        }
    }
    if (call->operand_count < command->min_operands) {
        return cli_usage_error(call, "usage: stepscope %s %s", command->name, command->usage);
    }
    if (command->max_operands != CLI_ANY_COUNT && call->operand_count > command->max_operands) {
        return cli_usage_error(call, "unexpected '%s'", call->operands[command->max_operands]);
    }
    return command->run(call);
}

int cli_run(const cli_command *command, int count, char **arguments)
{
    cli_call call = {.command = command,
                     .operands = calloc((size_t)count + 1, sizeof(char *)),
                     .given = calloc((size_t)count + 1, sizeof(cli_given))};
    int status = EXIT_FAILED;
    if (call.operands == NULL || call.given == NULL) {
        log_line("out of memory");
    } else {
        status = parse_and_run(&call, count, arguments);
    }
    free(call.operands);
    free(call.given);
    return status;
}

const char *cli_value(const cli_call *call, const char *name, const char *fallback)
{
    for (int i = call->given_count - 1; i >= 0; i--) {
        if (strcmp(call->given[i].option->name, name) == 0) {
            return call->given[i].value;
        }
    }
    return fallback;
}

bool cli_has(const cli_call *call, const char *name)
{
    return cli_value(call, name, NULL) != NULL;
}

bool cli_wants_json(const cli_call *call)
{
    return strcmp(cli_value(call, "format", ""), "json") == 0;
}

bool cli_int(const cli_call *call, const char *name, int64_t min, int64_t max, int64_t *out)
{
    const char *text = cli_value(call, name, NULL);
    if (text != NULL && (!text_to_int(span_of(text), out) || *out < min || *out > max)) {
        cli_usage_error(call, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                        name, min, max, text);
        return false;
    }
    return true;
}

bool cli_duration_ns(const cli_call *call, const char *name, int64_t *out)
{
    const char *text = cli_value(call, name, NULL);
    if (text != NULL && !text_to_duration_ns(span_of(text), NS_PER_SECOND, out)) {
        cli_usage_error(call, "--%s takes a time such as 500ms, 2s or 5m, not '%s'", name, text);
        return false;
    }
    return true;
}

int cli_usage_error(const cli_call *call, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    log_line("%s (see `stepscope %s --help`)", message, call->command->name);
    return EXIT_USAGE;
}

int cli_fail(const stepscope_error *error)
{
    log_line("%s", error->message);
    return EXIT_FAILED;
}

int cli_print(buffer *result, int status)
{
    stepscope_error error;
    if (buffer_status(result, &error) != STEPSCOPE_OK ||
        file_write_all(STDOUT_FILENO, buffer_span(result), &error) != STEPSCOPE_OK) {
        status = cli_fail(&error);
    }
    buffer_release(result);
    return status;
}
