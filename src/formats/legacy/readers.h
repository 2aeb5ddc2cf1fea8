/* One reader for each old per-tool file, and what they share. */
#pragma once

#include "model/profile.h"
#include "model/tool_columns.h"

#include <jansson.h>

typedef void legacy_json_reader(const json_t *root, ready_result *out);
typedef stepscope_status legacy_proto_reader(span bytes, ready_result *out, stepscope_error *error);

legacy_json_reader legacy_overview_json;
legacy_json_reader legacy_input_json;
legacy_json_reader legacy_op_profile_json;
legacy_json_reader legacy_pod_json;
legacy_json_reader legacy_memory_json;
legacy_json_reader legacy_chart_json;

legacy_proto_reader legacy_overview_proto;
legacy_proto_reader legacy_input_proto;
legacy_proto_reader legacy_ops_proto;
legacy_proto_reader legacy_kernels_proto;

/* Appends the HloProto that a memory_viewer.json spells out. */
void legacy_hlo_json_to_proto(const json_t *root, buffer *out);

/* Proto-derived JSON writes 64-bit integers as strings. NaN if it is no number. */
double legacy_json_number(const json_t *value);

typedef struct legacy_step {
    double number;
    double step_ps;
    double part_ps[PART_COUNT]; /* NaN where the file does not say. */
} legacy_step;

typedef ARRAY_OF(legacy_step) legacy_steps;

/* These add the tables of the overview and of the input pipeline, and release `steps`. */
void legacy_add_overview(legacy_steps *steps, ready_result *out);
void legacy_add_input(legacy_steps *steps, ready_result *out);

void legacy_add_stage(ready_result *out, span name, double count, double total_ms, double self_ms);
/* Puts the stages in the order of their tree, with a stage's numbered inputs in one row. */
void legacy_finish_stages(ready_result *out);
void legacy_add_fact(ready_result *out, span key, span value);

/* Advice that may hold HTML, as plain text. */
void legacy_add_note(ready_result *out, span markup);
