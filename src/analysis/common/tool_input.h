/* What a tool works on: a profile, narrowed to the hosts and steps that the options ask for. */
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
    bool thins_steps;   /* The limit takes rows from all over a table of steps, not from its end. */
    double peak_tflops; /* The device's, for the roofline; else from the profile. */
    double peak_gb_per_s;
} tool_options;

/* "10:20", "10:", ":20" or "10". */
bool step_range_parse(const char *text, step_range *out);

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

#define FOR_EACH_HOST(view, input)                                                                 \
    for (const host_view *(view) = (input)->hosts.items;                                           \
         (view) != NULL && (view) < (input)->hosts.items + (input)->hosts.count; (view)++)

/* Release `input` in either case. */
stepscope_status tool_input_make(tool_input *input, const profile *capture,
                                 const tool_options *options, stepscope_error *error);
void tool_input_release(tool_input *input);

/* Appends the tables that the profile's files hold ready for this tool. False if there are none. */
bool tool_append_ready(const char *name, const tool_input *input, table_set *out);

/* Says which steps a split covers, if a framework's tracer ended before the capture did. */
void tool_note_steps_without_ops(const tool_input *input, table_set *out);

/* Says that the host's waits may cost nothing, if a device's work is not recorded. */
void tool_note_unseen_device(const tool_input *input, table_set *out);
