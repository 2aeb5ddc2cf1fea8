/* The lowest layer says what went wrong and each caller adds where, so the user reads one line.
 * Every function accepts a NULL `error` and returns the status, for use in a return statement. */
#pragma once

#include <stepscope.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void error_write(stepscope_error *error, stepscope_status status, const char *format, ...)
    PRINTF_LIKE(3);
void error_write_prefix(stepscope_error *error, const char *format, ...) PRINTF_LIKE(2);

/* Macros, so that the static analyser sees which status comes back. */
#define error_set(error, status, ...) (error_write(error, status, __VA_ARGS__), (status))
#define error_prefix(error, status, ...) (error_write_prefix(error, __VA_ARGS__), (status))
#define error_no_memory(error) error_set(error, STEPSCOPE_NO_MEMORY, "out of memory")

/* "<message>: <strerror(errno)>", with the status that suits errno. */
stepscope_status error_write_errno(stepscope_error *error, const char *format, ...) PRINTF_LIKE(2);
#define error_from_errno(error, ...) error_failure(error_write_errno(error, __VA_ARGS__))

static inline stepscope_status error_failure(stepscope_status status)
{
    return status == STEPSCOPE_OK ? STEPSCOPE_IO_ERROR : status;
}

/* Returns early on failure. Only for functions that hold nothing to release. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        stepscope_status try_status = (call);                                                      \
        if (try_status != STEPSCOPE_OK) {                                                          \
            return try_status;                                                                     \
        }                                                                                          \
    } while (0)
