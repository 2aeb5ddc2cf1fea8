#include "base/log.h"

#include "base/file.h"
#include "base/text.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void log_line(const char *format, ...)
{
    /* Writing to a pipe that nobody reads raises SIGPIPE, which would end a trainer. */
    if (poll(&(struct pollfd){.fd = STDERR_FILENO}, 1, 0) > 0) {
        return;
    }
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    buffer line = {0};
    buffer_append_text(&line, "stepscope: ");
    text_append_printable(&line, span_of(message));
    buffer_append_char(&line, '\n');
    span shown = line.failed ? SPAN("stepscope: out of memory\n") : buffer_span(&line);
    (void)file_write_all(STDERR_FILENO, shown, NULL);
    buffer_release(&line);
}
