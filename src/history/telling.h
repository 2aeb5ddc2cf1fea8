/* A run in words, tables and JSON. */
#pragma once

#include "analysis/digest.h"
#include "history/review.h"
#include "wire/json_writer.h"

/* A review with its verdict. It must not move. */
typedef struct judged_run {
    run_review review;
    profile as_profile;
    digest report;
} judged_run;

/* For one whose review is read. */
stepscope_status judged_run_finish(judged_run *self, stepscope_error *error);
void judged_run_release(judged_run *self);

/* Members of an object that the caller opened. */
void run_tell_json(json_writer *json, const judged_run *self);

/* The tables "seconds", "workers", "functions", "counters" and "events". */
void run_add_tables(const run_review *review, table_set *out);

/* Every slice of every worker. */
void run_add_step_table(const run_review *review, table_set *out);

/* Lines: the steps and their pace, and then where the time went. */
void run_tell_headline(buffer *out, const run_review *review);

/* "step 640: Steps slowed ..." */
void run_tell_event(buffer *out, const run_event *event);
