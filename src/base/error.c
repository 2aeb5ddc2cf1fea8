#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_write(stepscope_error *error, stepscope_status status, const char *format, ...)
{
    if (error == NULL) {
        return;
    }
    /* Formatted aside, because an argument may be the old message. */
    stepscope_error fresh = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_write_prefix(stepscope_error *error, const char *format, ...)
{
    if (error == NULL) {
        return;
    }
    char prefix[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    error_write(error, error->status, "%s: %s", prefix, error->message);
}

static stepscope_status status_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return STEPSCOPE_NOT_FOUND;
    case EEXIST:
        return STEPSCOPE_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return STEPSCOPE_DENIED;
    case ENOMEM:
        return STEPSCOPE_NO_MEMORY;
    case ETIMEDOUT:
        return STEPSCOPE_TIMED_OUT;
    default:
        return STEPSCOPE_IO_ERROR;
    }
}

stepscope_status error_write_errno(stepscope_error *error, const char *format, ...)
{
    int number = errno;
    char what[sizeof error->message - 100];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    return error_set(error, status_of_errno(number), "%s: %s", what, strerror(number));
}
