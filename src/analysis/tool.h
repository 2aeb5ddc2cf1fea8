/* The tools: each turns a profile into tables. docs/reading-a-profile.md lists them.
 * A new one is a file in tools/ and a row in tool.c. */
#pragma once

#include "analysis/summary/summarize.h"
#include "model/profile.h"

/* Zeroed options ask for everything. */
typedef struct tool_options {
    const char *host; /* Only this one. */
    step_range steps;
    const char *program; /* An XLA program's name, or part of it; else the largest. */
    const char *table;   /* Only this table, which becomes the main one. */
    const char *filter;  /* Keeps the rows that have this text. */
    const char *sort;   /* A column's key: numbers fall and text rises. A "-" before it reverses. */
    size_t limit;       /* Rows in each table. */
    double peak_tflops; /* The device's, for the roofline; else from the profile. */
    double peak_gb_per_s;
} tool_options;

/* A host as the options narrow it. */
typedef struct host_view {
    const char *name;
    const host_summary *summary;
    const host_trace *trace; /* NULL unless the profile was loaded with them. */
    time_window window;
    int64_t shift_ps;
} host_view;

typedef struct tool_input {
    const profile *capture;
    const tool_options *options;
    ARRAY_OF(host_view) hosts;
    ARRAY_OF(host_summary) narrowed;
} tool_input;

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

/* The two halves of that, for results that are not one tool's. Release `input` in either case. */
stepscope_status tool_input_make(tool_input *input, const profile *capture,
                                 const tool_options *options, stepscope_error *error);
void tool_input_release(tool_input *input);
stepscope_status tool_arrange(table_set *out, const tool_options *options, stepscope_error *error);

/* Appends what an old profiler saved for this tool. False if it saved nothing. */
bool tool_append_ready(const char *name, const tool_input *input, table_set *out);
