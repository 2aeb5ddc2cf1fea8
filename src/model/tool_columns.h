/* The columns of the tables that a tool computes from events, or that a file may hold ready-made.
 * docs/metrics.md defines them. */
#pragma once

#include "model/table.h"

extern const table_column OP_COLUMNS[];
extern const table_column KERNEL_COLUMNS[];
extern const table_column INPUT_STEP_COLUMNS[];
extern const table_column INPUT_SUMMARY_COLUMNS[];
extern const table_column INPUT_STAGE_COLUMNS[];
extern const table_column OP_COST_COLUMNS[];
extern const table_column ALLOCATOR_COLUMNS[];
extern const table_column MEMORY_TIMELINE_COLUMNS[];
extern const table_column LIVE_BLOCK_COLUMNS[];
extern const table_column POD_COLUMNS[];
extern const table_column COLLECTIVE_COLUMNS[];
extern const table_column STEP_STATISTICS_COLUMNS[];
extern const table_column EACH_STEP_COLUMNS[];
extern const table_column ENVIRONMENT_COLUMNS[];

/* A step's split, in the order of step_part. */
/* clang-format off */
#define PART_COLUMNS \
    {"input_us", UNIT_US}, {"compute_us", UNIT_US}, {"communication_us", UNIT_US}, \
    {"compile_us", UNIT_US}, {"checkpoint_us", UNIT_US}, {"other_us", UNIT_US}, {"idle_us", UNIT_US}
/* clang-format on */

#define PART_CELLS(ps)                                                                             \
    CELL_US((ps)[0]), CELL_US((ps)[1]), CELL_US((ps)[2]), CELL_US((ps)[3]), CELL_US((ps)[4]),      \
        CELL_US((ps)[5]), CELL_US((ps)[6])
