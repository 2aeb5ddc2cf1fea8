/* The tools: each turns a profile into tables. docs/reading-a-profile.md lists them.
 *
 * A tool does no I/O and knows no output format. The command line, its help, the dashboard and
 * Python all go by TOOLS, so a new tool is a file in tools/ and a row in tool.c. */
#pragma once

#include "analysis/common/tool_input.h"

typedef struct tool {
    const char *name;
    const char *title;
    const char *aliases; /* Its names in TensorBoard, each between spaces. */
    uint32_t needs;      /* Some host must have one of these summary_content bits. */
    bool reads_events;   /* If not, summaries are enough, except for a step range. */
    const char *how_to_record;
    stepscope_status (*run)(const tool_input *input, table_set *out, stepscope_error *error);
} tool;

/* Ends with a NULL name. */
extern const tool TOOLS[];

/* By name or alias, in which "-" and "_" are the same. NULL if there is none. */
const tool *tool_named(const char *name);

bool tool_has_data(const tool *which, const profile *capture);

/* Without data the result is OK, with no tables and `not_measured` set. A bad option gives
 * STEPSCOPE_BAD_ARGUMENT and says what there is. Release `out` in either case. */
stepscope_status tool_run(const tool *which, const profile *capture, const tool_options *options,
                          table_set *out, stepscope_error *error);

/* The same on an input that is made already. It leaves the tables as the tool made them. */
stepscope_status tool_run_on(const tool *which, const tool_input *input, table_set *out,
                             stepscope_error *error);
