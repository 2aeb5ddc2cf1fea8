/* What a user typed into a search: text to find anywhere, or a regular expression. Case is ignored.
 */
#pragma once

#include "base/error.h"

#include <regex.h>
#include <stdbool.h>

typedef struct pattern {
    const char *text; /* Borrowed. */
    bool is_regex;
    regex_t compiled;
} pattern;

/* An expression is POSIX's extended kind, with \d, \s, \w and \b. Release `out` in either case. */
stepscope_status pattern_make(const char *text, bool is_regex, pattern *out,
                              stepscope_error *error);
void pattern_release(pattern *wanted);

bool pattern_is_in(const pattern *wanted, const char *text);
