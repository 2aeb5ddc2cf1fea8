/* The export's tables of events, and how a row of each is written as PyTorch would have. */
#pragma once

#include "formats/nsight/database.h"
#include "wire/json_writer.h"

/* Every query gives these columns first. An owner is the export's globalTid or globalPid. */
enum { ROW_START, ROW_END, ROW_OWNER, ROW_NAME, ROW_REST };

#define NSIGHT_ID_BITS 24

typedef struct nsight_table {
    const char *name;
    const char *sql;
    /* Writes the members of one or more Chrome events, into an object that is open. */
    void (*write)(json_writer *json, sqlite3_stmt *row);
    bool is_cuda;
    const char *warning; /* If it has rows. May be NULL. */
} nsight_table;

/* Ends with a zeroed row. */
extern const nsight_table NSIGHT_TABLES[];

/* The "pid" and "tid" of an owner. */
void nsight_write_owner(json_writer *json, int64_t owner);
