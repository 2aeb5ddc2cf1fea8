/* One reader for each old per-tool file, and what they share. */
#pragma once

#include "formats/saved_tools.h"
#include "model/shared_columns.h"

#include <jansson.h>

typedef void saved_json_reader(const json_t *root, saved_result *out);
typedef stepscope_status saved_proto_reader(span bytes, saved_result *out, stepscope_error *error);

saved_json_reader saved_overview_json;
saved_json_reader saved_input_json;
saved_json_reader saved_op_profile_json;
saved_json_reader saved_pod_json;
saved_json_reader saved_memory_json;
saved_json_reader saved_chart_json;

saved_proto_reader saved_overview_proto;
saved_proto_reader saved_input_proto;
saved_proto_reader saved_ops_proto;
saved_proto_reader saved_kernels_proto;

/* Appends the HloProto that a memory_viewer.json spells out. */
void saved_hlo_json_to_proto(const json_t *root, buffer *out);

/* Proto-derived JSON writes 64-bit integers as strings. NaN if it is no number. */
double saved_json_number(const json_t *value);

typedef struct saved_step {
    double number;
    double step_ps;
    double part_ps[PART_COUNT]; /* NaN where the file does not say. */
} saved_step;

typedef ARRAY_OF(saved_step) saved_steps;

/* These add the tables of the overview and of the input pipeline, and release `steps`. */
void saved_add_overview(saved_steps *steps, saved_result *out);
void saved_add_input(saved_steps *steps, saved_result *out);

void saved_add_stage(saved_result *out, span name, double count, double total_ms, double self_ms);
void saved_add_fact(saved_result *out, span key, span value);

/* Advice that may hold HTML, as plain text. */
void saved_add_note(saved_result *out, span markup);
