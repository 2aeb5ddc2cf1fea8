/* One capture: its hosts, and what is known about how it was taken. loader/loader.h loads one.
 * It never changes after that, so threads may share it. */
#pragma once

#include "model/summary.h"
#include "model/table.h"

typedef struct profile_host {
    char *name;
    host_summary summary;
    host_trace *trace; /* NULL if only summaries were loaded. */
    int64_t shift_ps;  /* Add to the host's times for the axis that all share, which starts at 0. */
    int64_t clock_offset_ns; /* Its clock minus the chief's. */
} profile_host;

/* A tool's result that a file holds ready-made, in place of events. */
typedef struct ready_result {
    const char *tool;
    char *host_name;
    table_set tables;
    host_trace *programs; /* Instead of tables, for a file that is one XLA program; else NULL. */
} ready_result;

/* A line of the user's own code. Either text may be NULL. */
typedef struct code_place {
    char *function;
    char *file;
    int64_t line; /* 0 if unknown. */
} code_place;

/* Why the capture was taken. Without a capture.json, `kind` is NULL. */
typedef struct capture_trigger {
    char *kind;
    char *reason; /* These two are "" at the least, if there is a kind. */
    char *worker;
    code_place where;
    char *stack_files; /* The names of the capture's .stacks.txt files, as a phrase, or NULL. */
} capture_trigger;

void capture_trigger_release(capture_trigger *trigger);

typedef struct profile {
    char *path; /* The capture's folder, or the file that was asked for. */
    char *run;
    char *name; /* What the user called the capture, or NULL. */
    capture_trigger trigger;
    size_t worker_count;  /* In the capture, with those that are missing or were not loaded. */
    size_t capture_count; /* How many lay below the path; this is the newest. */
    bool is_partial;      /* A host or some events are missing; the warnings say which. */
    bool clocks_agree;    /* Every host tells the time of day. If not, steps align them. */
    int64_t span_ps;
    ARRAY_OF(profile_host) hosts; /* By name, with numbers in numeric order. */
    ARRAY_OF(ready_result *) ready;
    name_table texts;
    ARRAY_OF(name_id) warnings; /* In `texts`. Includes every host's. */
    bool failed;                /* Memory ran out while it was being put together. */
} profile;

void profile_release(profile *capture);
void profile_host_release(profile_host *one);
void ready_result_free(ready_result *ready);

/* "crash" or "hang" if one of those triggered the capture, else NULL. */
const char *profile_failure(const profile *capture);

/* host_check_files() of each host that has its trace. */
stepscope_status profile_check_files(const profile *capture, stepscope_error *error);

void profile_warn(profile *capture, const char *format, ...) PRINTF_LIKE(2);

/* For whoever has changed a host's `shift_ps`. */
void profile_start_axis_at_zero(profile *capture);

/* Sorts the hosts, gathers their warnings and puts them on one axis. */
stepscope_status profile_finish(profile *capture, stepscope_error *error);
