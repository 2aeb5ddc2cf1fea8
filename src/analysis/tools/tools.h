/* Each tool's `run`, and the tables that several of them show. */
#pragma once

#include "analysis/tool.h"
#include "model/tool_columns.h"

typedef stepscope_status tool_function(const tool_input *input, table_set *out,
                                       stepscope_error *error);

tool_function overview_run;
tool_function verdict_run;
tool_function input_pipeline_run;
tool_function op_stats_run;
tool_function events_run;
tool_function call_tree_run;
tool_function kernel_stats_run;
tool_function devices_run;
tool_function op_profile_run;
tool_function memory_profile_run;
tool_function memory_viewer_run;
tool_function graph_run;
tool_function pod_viewer_run;
tool_function counters_run;

/* What `report` shows when no tool is named, apart from the verdict. */
tool_function digest_run;

void add_step_statistics(const tool_input *input, table_set *out);
void add_step_breakdown(const tool_input *input, table_set *out);
void add_cut_steps(const tool_input *input, table_set *out);
void add_device_times(const tool_input *input, table_set *out);
void add_counter_totals(const tool_input *input, table_set *out);

#define FOR_EACH_HOST(view, input)                                                                 \
    for (const host_view *(view) = (input)->hosts.items;                                           \
         (view) != NULL && (view) < (input)->hosts.items + (input)->hosts.count; (view)++)
