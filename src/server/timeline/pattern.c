#include "server/timeline/pattern.h"

#include "base/array.h"
#include "base/buffer.h"

#include <ctype.h>
#include <stdlib.h>

/* regcomp() makes a copy of what is repeated, so repeats inside repeats could fill the memory. */
enum { MAX_COPIED_BYTES = 20000, MAX_BYTES = 1000 };

/* How many copies the operator at `text` makes of a group, or of anything if it is a bound. */
static double copies_made(const char *text, char before)
{
    if (text[0] == '+') {
        return strchr(")+*?}", before) != NULL ? 2 : 1;
    }
    if (text[0] != '{') {
        return 1;
    }
    char *end = NULL;
    double least = (double)strtoul(text + 1, &end, 10);
    double most = *end == ',' ? (double)strtoul(end + 1, NULL, 10) : 0;
    return MAX_OF(MAX_OF(least, most), 1) + (*end == ',' && most == 0);
}

static stepscope_status translate(const char *text, buffer *out, stepscope_error *error)
{
    double size = (double)strlen(text);
    bool is_in_brackets = false;
    for (const char *at = text; *at != '\0'; at++) {
        if (at[0] == '\\' && isdigit((unsigned char)at[1])) {
            return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                             "a regular expression may not refer back, as \\%c does", at[1]);
        }
        if (at[0] == '\\' && at[1] == 'd') {
            buffer_append_text(out, is_in_brackets ? "0-9" : "[0-9]");
            at++;
        } else if (at[0] == '\\' && at[1] != '\0') {
            buffer_append(out, at++, 2);
        } else {
            is_in_brackets = at[0] == '[' || (is_in_brackets && at[0] != ']');
            size *= at == text ? 1 : copies_made(at, at[-1]);
            buffer_append_char(out, at[0]);
        }
    }
    if (strlen(text) > MAX_BYTES || size > MAX_COPIED_BYTES) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "the regular expression is too long, or repeats too often");
    }
    return buffer_status(out, error);
}

stepscope_status pattern_make(const char *text, bool is_regex, pattern *out, stepscope_error *error)
{
    *out = (pattern){text};
    if (!is_regex) {
        return STEPSCOPE_OK;
    }
    buffer expression = {0};
    stepscope_status status = translate(text, &expression, error);
    if (status == STEPSCOPE_OK) {
        int code =
            regcomp(&out->compiled, buffer_text(&expression), REG_EXTENDED | REG_ICASE | REG_NOSUB);
        out->is_regex = code == 0;
        if (code != 0) {
            char reason[128];
            regerror(code, &out->compiled, reason, sizeof reason);
            status =
                error_set(error, STEPSCOPE_BAD_ARGUMENT, "not a regular expression: %s", reason);
        }
    }
    buffer_release(&expression);
    return status;
}

void pattern_release(pattern *wanted)
{
    if (wanted->is_regex) {
        regfree(&wanted->compiled);
    }
    *wanted = (pattern){0};
}

bool pattern_is_in(const pattern *wanted, const char *text)
{
    return wanted->is_regex ? regexec(&wanted->compiled, text, 0, NULL, 0) == 0
                            : strcasestr(text, wanted->text) != NULL;
}
