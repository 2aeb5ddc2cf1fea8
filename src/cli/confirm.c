#include "cli/confirm.h"

#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

bool cli_confirm(const cli_call *call, const char *format, ...)
{
    if (cli_has(call, "yes")) {
        return true;
    }
    char question[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(question, sizeof question, format, arguments);
    va_end(arguments);
    log_line("%s", question);
    if (!isatty(STDIN_FILENO)) {
        log_line("nothing was deleted: there is no terminal to ask on, so give --yes");
        return false;
    }
    char answer[16] = "";
    fputs("[y/N] ", stderr);
    if (fgets(answer, sizeof answer, stdin) != NULL &&
        (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0)) {
        return true;
    }
    log_line("nothing was deleted");
    return false;
}
