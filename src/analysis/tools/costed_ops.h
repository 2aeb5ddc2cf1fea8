/* XLA ops, and PyTorch's matrix products, attention and convolutions, each with its time, FLOPs and
 * bytes. */
#pragma once

#include "analysis/common/groups.h"
#include "analysis/common/op_costs.h"
#include "analysis/common/tool_input.h"

enum { OP_KEY_PROGRAM, OP_KEY_NAME };

typedef struct costed_op {
    double runs;
    double self_ps;
    op_cost each;
    name_id category; /* These three are in the profiling's `texts`. */
    name_id program_name;
    name_id op;
    bool is_estimate;
    bool is_described;
    bool on_device;
    bool is_async; /* It starts a transfer, or waits for one, so its time is not the transfer's. */
    const host_trace *trace; /* These two are set if the instruction may be looked up. */
    const xla_program *program;
} costed_op;

typedef struct profiling {
    const host_view *view;
    group_table ops;
    id_map programs; /* Of the current host, by program_key(). */
    name_table texts;
    arg_list args;
    buffer scratch;
    double peak_flops; /* For each second. */
    double peak_bytes;
} profiling;

profiling profiling_for(const tool_options *options);
void profiling_add_view(profiling *work, const host_view *view, table_set *out);

/* After the last view: reads from the XLA programs the costs that the events did not state. */
void profiling_estimate(profiling *work, table_set *out);

void profiling_release(profiling *work, table_set *out);
