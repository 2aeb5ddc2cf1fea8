/* Each tool's `run`, and the tables that several of them show. */
#pragma once

#include "analysis/common/tool_input.h"
#include "model/tool_columns.h"

typedef stepscope_status tool_function(const tool_input *input, table_set *out,
                                       stepscope_error *error);

tool_function overview_run;
tool_function input_pipeline_run;
tool_function op_stats_run;
tool_function events_run;
tool_function call_tree_run;
tool_function stacks_run;
tool_function kernel_stats_run;
tool_function devices_run;
tool_function gpu_run;
tool_function op_profile_run;
tool_function memory_profile_run;
tool_function memory_viewer_run;
tool_function graph_run;
tool_function critical_path_run;
tool_function pod_viewer_run;
tool_function collectives_run;
tool_function counters_run;

void add_step_statistics(const tool_input *input, table_set *out);
void add_step_breakdown(const tool_input *input, table_set *out);
void add_cut_steps(const tool_input *input, table_set *out);
void add_top_scopes(const tool_input *input, table_set *out);
void add_device_times(const tool_input *input, table_set *out);
void add_counter_totals(const tool_input *input, table_set *out);
void note_missing_stacks(const tool_input *input, table_set *out);

/* Without ops, where a step's time went is not measured. */
#define CELL_IF_OPS(summary, one, ps) (summary_step_has_ops(summary, one) ? CELL_US(ps) : CELL_NONE)
#define STEP_PART_CELLS(summary, one)                                                              \
    CELL_IF_OPS(summary, one, (one)->part_ps[0]), CELL_IF_OPS(summary, one, (one)->part_ps[1]),    \
        CELL_IF_OPS(summary, one, (one)->part_ps[2]),                                              \
        CELL_IF_OPS(summary, one, (one)->part_ps[3]),                                              \
        CELL_IF_OPS(summary, one, (one)->part_ps[4]),                                              \
        CELL_IF_OPS(summary, one, (one)->part_ps[5]), CELL_IF_OPS(summary, one, (one)->part_ps[6])
