/* Which of a capture's files make up each host, and how one host is loaded. */
#pragma once

#include "loader/options.h"
#include "model/profile.h"
#include "store/logdir.h"

typedef struct host_plan {
    char *name;
    ARRAY_OF(const logdir_file *) files; /* In the order of FORMATS. */
    ARRAY_OF(const logdir_file *) passed_over;
    tracer_ends tracer_ends;
    uint32_t merged_index; /* Which rank, if its one file turns out to hold several. */
} host_plan;

typedef ARRAY_OF(host_plan) host_plans;

/* In order of name. Release `out` in either case. */
stepscope_status host_plans_make(const logdir_capture *capture, host_plans *out,
                                 stepscope_error *error);
void host_plans_release(host_plans *plans);

/* Fills a zeroed `out`, whose parts are to be released in either case. */
stepscope_status host_plan_load(const host_plan *plan, const loader_options *options,
                                profile_host *out, bool *was_cached, stepscope_error *error);

/* Fetches and maps a file. Errors name it. */
stepscope_status source_open(const logdir_file *file, source *out, stepscope_error *error);
