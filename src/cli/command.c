#include "cli/command.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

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
