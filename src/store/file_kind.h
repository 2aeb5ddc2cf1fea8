/* What a file in a logdir is, by the suffixes of the table of formats. */
#pragma once

#include "formats/table/formats.h"

static inline bool file_kind_is_profile(file_kind kind)
{
    return FORMATS[kind].contents != HOLDS_ATTACHMENT;
}

typedef struct file_name_facts {
    file_kind kind;
    const char *tool;    /* For KIND_TOOL_*, the suffix's stem, as "input_pipeline"; else "". */
    span host;           /* Part of the name. May be empty. */
    bool needs_sniffing; /* Stray files have such names too. */
} file_name_facts;

/* Goes by the longest known suffix, with or without a dot before it. */
file_name_facts file_kind_of_name(span name);

/* Whether a file that starts with these bytes can be of that kind. */
bool file_kind_fits(file_kind kind, span start);
