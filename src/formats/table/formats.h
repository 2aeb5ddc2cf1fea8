/* Every kind of file that a capture's folder may hold, as a row of FORMATS.
 *
 * A listing goes by a row's suffixes, and sniffs where a suffix is common. Reading goes by the
 * contents alone, since files get renamed. A host's files are read in the order of the rows, and
 * `merging` says what each does about those before it. */
#pragma once

#include "base/span.h"

/* See formats/reader.h. Whoever only lists files has no need of the model. */
struct format_reader;
struct source_format;

/* Indexes FORMATS. A row needs a constant only if other code singles it out. */
typedef enum file_kind {
    KIND_UNKNOWN, /* Only for a file that the user named. */
    KIND_XSPACE,
    KIND_PYTORCH_TRACE,
    KIND_CHROME_TRACE,
    KIND_BINARY_TRACE,
    KIND_NSIGHT_EXPORT,
    KIND_TOOL_JSON,
    KIND_TOOL_PROTO,
    KIND_HLO_MODULE, /* The "host" in its name is the module's. */
    KIND_MANIFEST,
    KIND_STACKS,
} file_kind;

typedef enum format_contents {
    HOLDS_EVENTS,
    HOLDS_RESULTS,    /* One tool's tables, ready-made. */
    HOLDS_ATTACHMENT, /* It accompanies a profile, and is none by itself. */
} format_contents;

/* How a file of events merges with its host's other files. */
typedef enum format_merging {
    MERGE_ONLY_ALONE, /* Passed over if there is an earlier one, of which it is usually a copy. */
    MERGE_LEADS,      /* Sets the clock. If others join it, it has stepscope's scopes. */
    MERGE_JOINS,      /* Adds its events to those of an earlier one. */
} format_merging;

typedef struct format_suffix {
    const char *text;    /* A dot may come before it. */
    bool needs_sniffing; /* Stray files have such names too. */
    const char *tool;    /* For HOLDS_RESULTS, the old name of the tool; else NULL. */
} format_suffix;

enum { FORMAT_MAX_SUFFIXES = 8 };

typedef struct file_format {
    format_contents contents;
    format_suffix suffixes[FORMAT_MAX_SUFFIXES];
    const char *whole_name;             /* Instead of those. */
    bool has_time_in_name;              /* After the host: "worker0.1798166857845322961". */
    const struct format_reader *reader; /* For HOLDS_EVENTS. */
    format_merging merging;
} file_format;

extern const file_format FORMATS[];
extern const size_t FORMAT_COUNT;

/* The reader for these inflated bytes. Never NULL. */
const struct format_reader *format_reader_for(span bytes);

/* By source_format.name, or NULL. */
const struct source_format *source_format_named(span name);
