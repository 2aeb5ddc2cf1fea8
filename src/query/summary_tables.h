/* The tables of what is no event: steps, collectives and the samples of counters. */
#pragma once

#include "model/profile.h"

typedef struct summary_table {
    const char *name;
    const table_column *columns;
    void (*add_rows)(const profile_host *host, table *rows);
} summary_table;

/* Ends with a NULL name. */
extern const summary_table SUMMARY_TABLES[];
