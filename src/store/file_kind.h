/* What a file in a logdir is, judged by its name. Readers still go by the contents. */
#pragma once

#include "base/span.h"

typedef enum file_kind {
    KIND_UNKNOWN,       /* Only for a file that the user named. */
    KIND_XSPACE,        /* xplane.pb */
    KIND_PYTORCH_TRACE, /* pt.trace.json[.gz] */
    KIND_CHROME_TRACE,  /* trace.json[.gz], and any other JSON file that holds a trace */
    KIND_BINARY_TRACE,  /* trace */
    KIND_TOOL_JSON,     /* One tool's data: overview_page.json, memory_profile.json.gz ... */
    KIND_TOOL_PROTO,    /* overview_page.pb, kernel_stats.pb ... */
    /* These accompany a profile, and are none by themselves. */
    KIND_HLO_MODULE, /* hlo_proto.pb; the "host" is the module's name. */
    KIND_MANIFEST,   /* capture.json */
    KIND_STACKS,     /* stacks.txt */
} file_kind;

static inline bool file_kind_is_profile(file_kind kind)
{
    return kind < KIND_HLO_MODULE;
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
