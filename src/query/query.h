/* SQL over a loaded profile. docs/query.md describes the tables.
 *
 * Each query has a database of its own, in memory and without stored tables, so any thread may run
 * one. It can only select: it attaches nothing, and SQLite's temporary tables stay in memory. */
#pragma once

#include "model/profile.h"
#include "query/result.h"

/* 0 is no limit. */
typedef struct query_limits {
    int64_t time_ns;
    size_t rows; /* The result ends at either of these two, and `is_cut`. */
    size_t result_bytes;
    int value_bytes;
    int64_t memory_bytes; /* SQLite has one such limit for the whole process. */
} query_limits;

/* A fault in the SQL gives STEPSCOPE_BAD_ARGUMENT. Release `out` in either case. */
stepscope_status query_run(const profile *capture, const char *sql, query_limits limits,
                           query_result *out, stepscope_error *error);
